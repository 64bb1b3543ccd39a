"""How fast a backend generates: as a whole, or at real widths for prefill and decode apart."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import torch

import repro_probe as probe
from repro_workloads.generating.backends import Answer, Backend
from repro_workloads.generating.inputs import Prompt, prompt_of
from repro_workloads.generating.reference import Reference

Phases = dict[str, tuple[int, float]]
"""The tokens and seconds of each."""


def measure_whole(backend: Backend, reference: Reference) -> None:
    def generate() -> int:
        answers = _answers(backend, reference, reference.prompts, reference.params["new_tokens"])
        return sum(len(each.tokens) for each in answers)

    probe.measure("tokens/s", generate)


def measure_phases(backend: Backend, reference: Reference) -> None:
    calls: list[Phases] = []

    def generate() -> float:
        started = time.perf_counter()
        calls.append(phases := time_phases(backend, reference, new_prompts(reference, len(calls))))
        written: int = reference.params["batch_size"] + phases.get("decode", (0, 0))[0]
        # The probe divides by the time of this call, in which an engine's extra requests must not count.
        return written * (time.perf_counter() - started) / sum(seconds for _, seconds in phases.values())

    probe.measure("tokens/s", generate)
    for name in calls[0]:
        tokens, seconds = map(sum, zip(*(each[name] for each in calls[1:])))  # the first call warms up
        probe.figure(name, tokens / seconds, "tokens/s")


def new_prompts(reference: Reference, call: int) -> list[Prompt]:
    """As long as those of the checks, but in no engine's prefix cache."""
    tokenizer, params = reference.loaded.tokenizer, reference.params
    prompts = (
        prompt_of(tokenizer, params, f"{reference.seed} {call}", row) for row in range(params["batch_size"])
    )
    return [each.with_other_pixels(call + 1) for each in prompts]


def time_phases(backend: Backend, reference: Reference, prompts: Sequence[Prompt]) -> Phases:
    """Prefill lasts until the first new token. Decode gives the others."""
    tokens = reference.params["new_tokens"]
    if backend.model is None:
        # An engine's steps cannot be seen. Once it has cached the prompts, little is left to take off.
        prefill, _ = _timed(backend, reference, prompts, 1)
        to_first, _ = _timed(backend, reference, prompts, 1)
        whole, answers = _timed(backend, reference, prompts, tokens)
    else:
        with _FirstLogits(backend.model) as first:
            whole, answers = _timed(backend, reference, prompts, tokens)
        prefill = to_first = first.seconds or _timed(backend, reference, prompts, 1)[0]
    read = sum(reference.row(one, each.prompt)["input_ids"].shape[1] for one, each in zip(prompts, answers))
    phases = {"prefill": (read, prefill)}
    if written := sum(len(each.tokens) - 1 for each in answers):
        phases["decode"] = (written, whole - to_first if whole > to_first else whole)
    return phases


class _FirstLogits:
    """When the model's first forward pass ends, if `generate` calls the model itself."""

    def __init__(self, model: Any) -> None:
        self._model, self.seconds = model, 0.0

    def __enter__(self) -> _FirstLogits:
        self._hook, self._began = self._model.register_forward_hook(self._note), time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self._hook.remove()

    def _note(self, *_: object) -> None:
        self._hook.remove()
        if probe.device == "cuda":
            torch.cuda.synchronize()
        self.seconds = time.perf_counter() - self._began


def _timed(
    backend: Backend, reference: Reference, prompts: Sequence[Prompt], tokens: int
) -> tuple[float, list[Answer]]:
    started = time.perf_counter()
    answers = _answers(backend, reference, prompts, tokens)
    return time.perf_counter() - started, answers


def _answers(backend: Backend, reference: Reference, prompts: Sequence[Prompt], tokens: int) -> list[Answer]:
    return [
        beams[0] for beams in backend.answer(prompts, tokens, reference.params["num_beams"], scored=False)
    ]
