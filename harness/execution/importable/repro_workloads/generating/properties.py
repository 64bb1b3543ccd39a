"""What must hold of any model on any backend. None needs a known answer.

Each returns what is wrong, or nothing.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import torch

from repro_workloads.checking import NotPromised
from repro_workloads.generating.backends import Answer, Backend
from repro_workloads.generating.inputs import Batch, Prompt
from repro_workloads.generating.promises import require_decoder, why_not_padded
from repro_workloads.generating.reference import Reference
from repro_workloads.generating.scores import TOLERANCE, difference, spread, told_by, told_of
from repro_workloads.generating.searching import plain_search
from repro_workloads.texts import text_of

NEAR_TIE = 1e-4


def dtype_is_kept(backend: Backend, reference: Reference) -> str:
    return "" if backend.dtype == getattr(torch, reference.params["dtype"]) else f"it runs in {backend.dtype}"


def answers_are_whole(backend: Backend, reference: Reference) -> str:
    tokens, beams = reference.params["new_tokens"], reference.params["num_beams"]
    rows = backend.answer(reference.prompts, tokens, beams)
    if len(rows) != len(reference.prompts):
        return f"{len(reference.prompts)} prompts got {len(rows)} answers"
    for row, answers in enumerate(rows):
        if len(answers) != beams:
            return f"row {row} has {len(answers)} beams, and not {beams}"
        for answer in answers:
            if len(answer.tokens) != tokens:
                return f"row {row} has {len(answer.tokens)} new tokens, and not {tokens}"
            if not math.isfinite(sum(answer.chosen) + (answer.score or 0)):
                return f"row {row} has log-probabilities that are not finite"
    return ""


def cached_equals_uncached(backend: Backend, reference: Reference) -> str:
    require_decoder(reference.model, reference.params)
    tokens = reference.params["new_tokens"]
    cases = {f"row {row}": (prompt, tokens) for row, prompt in enumerate(reference.prompts[:2])}
    if window := reference.window:
        short, long = (text_of(reference.loaded.tokenizer, each, "window") for each in (2, 2 * window + 1))
        cases["an answer that passes the window"] = (Prompt(short), window + 4)
        cases["a prompt that passes the window"] = (Prompt(long), tokens)
    for name, (prompt, length) in cases.items():
        [[answer]] = backend.answer([prompt], length)
        if fault := _against_forward_pass(backend, reference, prompt, answer):
            return f"{name}: {fault}"
    return ""


def alone_equals_padded(backend: Backend, reference: Reference) -> str:
    if reason := why_not_padded(reference.model):
        raise NotPromised(reason)
    return _against_alone(backend, reference, reference.prompts)


def alone_equals_unpadded(backend: Backend, reference: Reference) -> str:
    """What is left of that for a model that may not be padded."""
    first, params = reference.prompts[0], reference.params
    texts = (text_of(reference.loaded.tokenizer, params["prompt_tokens"], seed) for seed in range(8))
    rows = [first, *(replace(first.with_other_pixels(), text=text) for text in texts)]
    lengths = [reference.batch([each])["input_ids"].shape[1] for each in rows]
    rows = [each for each, length in zip(rows, lengths) if length == max(lengths, key=lengths.count)]
    return _against_alone(backend, reference, rows[: params["batch_size"]])


def beams_equal_plain_search(backend: Backend, reference: Reference) -> str:
    require_decoder(reference.model, reference.params)
    tokens, count = reference.params["new_tokens"], reference.params["num_beams"]
    batches = {"alone, row": reference.prompts[:1]}
    if len(reference.prompts) > 1 and not why_not_padded(reference.model):
        batches["row"] = reference.prompts
    for name, prompts in batches.items():
        for row, (prompt, beams) in enumerate(zip(prompts[:4], backend.answer(prompts, tokens, count))):
            if fault := _against_plain_search(
                backend, reference, reference.row(prompt, beams[0].prompt), beams
            ):
                return f"{name} {row}: {fault}"
    return ""


def each_row_sees_its_picture(backend: Backend, reference: Reference) -> str:
    others = [each.with_other_pixels() for each in reference.prompts]
    for row, (prompt, other) in enumerate(zip(reference.prompts, others)):
        [[own]], [[changed]] = backend.answer([prompt], 1), backend.answer([other], 1)
        if (told_by(own) - told_by(changed)).abs().max() < TOLERANCE / 1000:
            return f"row {row} gives the same log-probabilities for another picture"
    return ""


def _against_alone(backend: Backend, reference: Reference, prompts: list[Prompt]) -> str:
    require_decoder(reference.model, reference.params)
    tokens = reference.params["new_tokens"]
    for row, [together] in enumerate(backend.answer(prompts, tokens)):
        prompt = prompts[row]
        [[alone]] = backend.answer([prompt], tokens)
        pairs = enumerate(zip(together.tokens, alone.tokens))
        steps = next((step + 1 for step, (one, other) in pairs if one != other), None)
        unit = spread(reference.logprobs(reference.row(prompt, alone.prompt), []))
        found, wanted = told_by(together)[:steps], told_by(alone)[:steps]
        if fault := difference(found, wanted, unit, reference.params["dtype"]):
            return f"row {row}: {fault}"
    return ""


def _against_forward_pass(backend: Backend, reference: Reference, prompt: Prompt, answer: Answer) -> str:
    # The forward pass cannot go on after a token that stands for an image.
    special = (step + 1 for step, token in enumerate(answer.tokens) if token in reference.special)
    tokens, dtype = answer.tokens[: next(special, None)], reference.params["dtype"]
    logprobs = reference.logprobs(reference.row(prompt, answer.prompt), tokens[:-1])
    wanted, unit = told_of(tokens, logprobs), spread(logprobs)
    if fault := difference(told_by(answer)[: len(tokens)], wanted, unit, dtype):
        return fault
    likeliest = _without(logprobs, backend).amax(1, keepdim=True)
    return (
        "it did not choose the likeliest token" if difference(wanted[:, :1], likeliest, unit, dtype) else ""
    )


def _against_plain_search(backend: Backend, reference: Reference, row: Batch, beams: list[Answer]) -> str:
    known: dict[tuple[int, ...], Any] = {}

    def after(tokens: list[int]) -> Any:
        """One forward pass tells of every start of an answer, and most of the search lies along the beams."""
        if tuple(tokens) not in known:
            for length, logprobs in enumerate(reference.logprobs(row, tokens)):
                known.setdefault(tuple(tokens[:length]), logprobs)
        return known[tuple(tokens)]

    scores = [
        sum(float(after(beam.tokens[:at])[beam.tokens[at]]) for at in reversed(range(len(beam.tokens))))
        for beam in beams
    ]
    dtype, steps, unit = reference.params["dtype"], reference.params["new_tokens"], spread(after([]))
    told = [(beam.score, plain) for beam, plain in zip(beams, scores) if beam.score is not None]
    if told and difference(torch.tensor(told)[:, :1], torch.tensor(told)[:, 1:], unit, dtype):
        score, plain = max(told, key=lambda pair: abs(pair[0] - pair[1]))
        return f"a beam scores {score:.4f}, and {plain:.4f} by a plain forward pass"
    if dtype != "float32":  # rounding turns a search
        if not told:
            raise NotPromised("it tells no scores, and rounding in half precision turns a search")
        return ""
    allowed = TOLERANCE * unit
    search = plain_search(
        lambda tokens: _without(after(tokens), backend), reference.params["num_beams"], steps
    )
    for rank, (found, (mean, _)) in enumerate(zip(scores, search.beams), 1):
        if search.margin > NEAR_TIE and abs(found - mean * steps) > allowed:
            return f"beam {rank} scores {found:.4f}, and that of a plain search {mean * steps:.4f}"
    return ""


def _without(logprobs: Any, backend: Backend) -> Any:
    return logprobs.index_fill(-1, torch.tensor(backend.banned, dtype=torch.long), -torch.inf)
