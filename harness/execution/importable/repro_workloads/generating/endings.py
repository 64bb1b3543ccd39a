"""Beams that end at different steps, in transformers.

Seeded scores of a few words take the place of the model's. So answers end early, no rounding can turn a
search, and a plain search needs no forward pass.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import LogitsProcessorList

from repro_workloads.generating.backends import Backend
from repro_workloads.generating.backends.transformers import generate
from repro_workloads.generating.inputs import placed
from repro_workloads.generating.properties import NEAR_TIE
from repro_workloads.generating.reference import Reference
from repro_workloads.generating.searching import plain_search

_PROMPTS, _SEARCHED_ALONE, _STEPS = 24, 4, 16
Answers = list[list[int]]


def endings_do_not_depend_on_the_batch(_: Backend, reference: Reference) -> str:
    together = _search(reference, range(_PROMPTS))
    # A search alone is slow, so it is spent on the rows that a plain search casts doubt on.
    doubted = [row for row, found in enumerate(together) if _is_wrong(reference, row, found, patient=False)]
    for row in doubted[:_SEARCHED_ALONE]:
        if _search(reference, [row]) != [together[row]]:
            return f"prompt {row} of {_PROMPTS} gets other answers alone"
    return ""


def endings_equal_plain_search(_: Backend, reference: Reference) -> str:
    if reference.params["batch_size"] > 1:
        answers = _search(reference, range(_PROMPTS))
    else:
        answers = [_search(reference, [row])[0] for row in range(_PROMPTS)]
    # Releases differ slightly in when they stop, so either rule will do if it holds for every prompt.
    wrong = min(
        sum(_is_wrong(reference, row, found, patient) for row, found in enumerate(answers))
        for patient in (False, True)
    )
    return f"the answers to {wrong} of {len(answers)} prompts differ" if wrong else ""


def _words(reference: Reference) -> list[int]:
    """The first ends an answer."""
    ordinary = sorted(set(range(reference.vocabulary)) - set(reference.special))
    return ordinary[: max(8, 2 * reference.params["num_beams"] + 2)]


def _logprobs(reference: Reference, words: list[int], row: int, answer: list[int]) -> Any:
    chance = random.Random(f"{reference.seed} {row} {answer}")
    logits = torch.full((words[-1] + 1,), -torch.inf)
    logits[words] = torch.tensor([chance.gauss(0, 1.5) for _ in words])
    return logits.log_softmax(-1)


def _is_wrong(reference: Reference, row: int, found: Answers, patient: bool) -> bool:
    words, beams = _words(reference), reference.params["num_beams"]
    search = plain_search(
        lambda answer: _logprobs(reference, words, row, answer), beams, _STEPS, words[0], patient
    )
    return search.margin > NEAR_TIE and sorted(found) != sorted(answer for _, answer in search.beams)


def _search(reference: Reference, rows: Sequence[int]) -> list[Answers]:
    words, beams = _words(reference), reference.params["num_beams"]
    end, ids = words[0], torch.tensor([words[1:4]] * len(rows), device=reference.model.device)
    start = 1 if reference.model.config.is_encoder_decoder else ids.shape[1]

    def seeded(sequences: Any, scores: Any) -> Any:
        own = torch.full_like(scores, -torch.inf)
        for at, answer in enumerate(sequences[:, start:].tolist()):
            own[at, : words[-1] + 1] = _logprobs(reference, words, rows[at // beams], answer)
        return own

    batch = placed({"input_ids": ids, "attention_mask": torch.ones_like(ids)}, reference.model)
    rules = {"logits_processor": LogitsProcessorList([seeded]), "eos_token_id": end, "length_penalty": 1.0}
    _, new = generate(reference, batch, _STEPS, beams, **rules)
    answers = [each[: each.index(end) + 1] if end in each else each for each in new]
    return [answers[at : at + beams] for at in range(0, len(answers), beams)]
