"""Beam search for one prompt, with no cache and none of any library's generation code."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Beam = tuple[float, list[int]]


@dataclass(frozen=True)
class Search:
    beams: list[Beam]
    """Best first, each with its mean log-probability."""
    margin: float
    """The narrowest by which anything was decided. Rounding may turn a search with a small one."""


def plain_search(
    next_logprobs: Callable[[list[int]], Any],
    beams: int,
    steps: int,
    end: int | None = None,
    patient: bool = False,
) -> Search:
    """`next_logprobs` gets an answer so far, and gives minus infinity for a token that may not follow.

    It stops once the best open answer is no better than the worst one kept. A `patient` search
    counts an answer that has just ended as open, as transformers did before 4.50.
    """
    running: list[Beam] = [(0.0, [])]
    kept: list[Beam] = []
    margins = [math.inf]

    def best(candidates: list[Beam]) -> list[Beam]:
        ranked = sorted(candidates, reverse=True)
        if len(ranked) > beams:
            margins.append(ranked[beams - 1][0] - ranked[beams][0])
        return ranked[:beams]

    for length in range(1, steps + 1):
        longer: list[Beam] = []
        for total, answer in running:
            scores, tokens = (each.tolist() for each in next_logprobs(answer).topk(beams + 2))
            longer += [(total + score, [*answer, token]) for score, token in zip(scores, tokens)]
        leading = best(longer)
        ended = [
            (total / length, answer) for total, answer in leading if answer[-1] == end or length == steps
        ]
        kept = best([*kept, *ended])
        running = best([each for each in longer if each[1][-1] != end])
        if len(kept) == beams and length < steps:
            lead = (leading if patient else running)[0][0] / length - kept[-1][0]
            margins.append(abs(lead) or math.inf)  # at 0, a beam is compared with itself
            if lead <= 0:
                break
    return Search(kept, min(margins))
