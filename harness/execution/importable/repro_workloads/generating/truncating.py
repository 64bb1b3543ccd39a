"""A prompt that is cut keeps the side asked for. With pictures, it may be refused instead."""

from __future__ import annotations

import repro_probe as probe
from repro_workloads.generating.backends import Backend
from repro_workloads.generating.inputs import is_refusal
from repro_workloads.generating.reference import Reference


def truncation_keeps_its_side(backend: Backend, reference: Reference) -> str:
    asked = reference.params
    whole = _tokens(backend, reference, truncation="none")
    lost = whole[0] if asked["truncation"] == "left" else whole[-1]
    # A limit that costs no picture anything is no reason to refuse.
    if asked["inputs"] != "text" and lost not in reference.special:
        cut = _tokens(backend, reference, max_length=len(whole) - 1)
        if fault := _fault(reference, whole, cut, len(whole) - 1):
            return fault
    try:
        backend.answer(reference.prompts, 1)  # a model raises if pictures and their tokens do not match
    except ValueError as error:
        if asked["inputs"] == "text" or not is_refusal(error):
            raise
        reference.params = {**asked, "truncation": "none"}
        probe.skip_check("truncation in the other checks", f"it is refused: {error}")
        return ""
    return _fault(reference, whole, _tokens(backend, reference), asked["max_length"])


def _tokens(backend: Backend, reference: Reference, **changes: object) -> list[int]:
    """Of the first prompt, as the backend cuts it."""
    asked, prompt = reference.params, reference.prompts[0]
    reference.params = asked | changes
    try:
        [[answer]] = backend.answer([prompt], 1)
        return list(reference.row(prompt, answer.prompt)["input_ids"][0].tolist())
    finally:
        reference.params = asked


def _fault(reference: Reference, whole: list[int], cut: list[int], limit: int) -> str:
    words, kept = ([each for each in ids if each not in reference.special] for ids in (whole, cut))
    if reference.params["inputs"] == "text":
        fits = len(cut) == min(len(whole), limit)
    else:  # a picture may be dropped whole, or kept whole though nothing else is
        fits = len(cut) <= limit or not kept
    if not fits:
        return f"{len(cut)} of {len(whole)} tokens are left, at a limit of {limit}"
    is_left = reference.params["truncation"] == "left"
    wanted = words[len(words) - len(kept) :] if is_left else words[: len(kept)]
    return "" if kept == wanted else f"it kept {kept}, and not {wanted}"
