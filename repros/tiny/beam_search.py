"""Beam search for one prompt, with no cache and none of transformers' generation code."""

from collections.abc import Callable, Sequence

import torch

Tokens = list[int]


def plain_beam_search(
    next_logits: Callable[[Tokens], torch.Tensor],
    beams: int,
    steps: int,
    end: int | None = None,
    banned: Sequence[int] = (),
    patient: bool = False,
) -> list[Tokens]:
    """The answers with the best mean log-probability, best first. `next_logits` gets an answer so far.

    It stops once the best open answer is no better than the worst one kept. A `patient` search
    counts an answer that has just ended as open, as transformers did before 4.50.
    """
    running: list[tuple[float, Tokens]] = [(0.0, [])]
    kept: list[tuple[float, Tokens]] = []
    for length in range(1, steps + 1):
        longer = [
            (total + score, [*answer, token])
            for total, answer in running
            for token, score in enumerate(next_logits(answer).log_softmax(-1).tolist())
            if token not in banned
        ]
        longer.sort(reverse=True)
        ended = [each for each in longer[:beams] if each[1][-1] == end or length == steps]
        kept = sorted([*kept, *((total / length, answer) for total, answer in ended)], reverse=True)[:beams]
        running = [each for each in longer if each[1][-1] != end][:beams]
        best_open, _ = (longer if patient else running)[0]
        if len(kept) == beams and best_open / length <= kept[-1][0]:
            break
    return [answer for _, answer in kept]
