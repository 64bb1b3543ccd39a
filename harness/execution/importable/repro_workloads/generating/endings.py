"""Beams that end at different steps, in transformers. With only a few tokens to say, they end early."""

from __future__ import annotations

import random
from functools import cache, partial
from typing import Any

import torch

from repro_workloads.generating import NotPromised
from repro_workloads.generating.backends import Backend
from repro_workloads.generating.backends.transformers import generate
from repro_workloads.generating.inputs import Batch
from repro_workloads.generating.properties import NEAR_TIE, require_decoder
from repro_workloads.generating.reference import Reference
from repro_workloads.generating.searching import plain_search

_PROMPTS, _SEARCHED_PLAINLY, _STEPS = 24, 4, 16


def endings_do_not_depend_on_the_batch(_: Backend, reference: Reference) -> str:
    words, prompts = _words_and_prompts(reference)
    together = _search(reference, words, prompts)
    changed = sum(_search(reference, words, [each]) != [answers] for each, answers in zip(prompts, together))
    # One may be a near-tie.
    return f"{changed} of {len(prompts)} prompts get other answers alone" if changed > 1 else ""


def endings_equal_plain_search(_: Backend, reference: Reference) -> str:
    words, prompts = _words_and_prompts(reference)
    beams, allowed = reference.params["num_beams"], torch.tensor(words)

    @cache
    def next_logprobs(prompt: tuple[int, ...], answer: tuple[int, ...]) -> Any:
        logprobs = reference.logprobs(_batch(reference, [prompt]), answer)[-1]
        return torch.full_like(logprobs, -torch.inf).index_copy(0, allowed, logprobs[allowed]).log_softmax(-1)

    def is_wrong(prompt: tuple[int, ...], found: list[list[int]], patient: bool) -> bool:
        search = plain_search(
            lambda answer: next_logprobs(prompt, tuple(answer)), beams, _STEPS, words[0], patient
        )
        return search.margin > NEAR_TIE and sorted(found) != sorted(answer for _, answer in search.beams)

    prompts = prompts[:_SEARCHED_PLAINLY]
    answers = [_search(reference, words, [each])[0] for each in prompts]
    # Releases differ slightly in when they stop, so either rule will do if it holds for every prompt.
    wrong = min(sum(map(partial(is_wrong, patient=each), prompts, answers)) for each in (False, True))
    return f"the answers to {wrong} of {len(prompts)} prompts differ" if wrong else ""


def _words_and_prompts(reference: Reference) -> tuple[list[int], list[tuple[int, ...]]]:
    """The first word ends an answer."""
    require_decoder(reference, in_float32=True)
    if reference.params["scale"] != "tiny":
        raise NotPromised("it takes thousands of forward passes")
    chance = random.Random(reference.seed)
    ordinary = sorted(set(range(reference.vocabulary)) - set(reference.special))
    words = chance.sample(ordinary, max(8, 2 * reference.params["num_beams"] + 2))
    return words, [tuple(chance.choices(ordinary, k=3)) for _ in range(_PROMPTS)]


def _batch(reference: Reference, prompts: list[tuple[int, ...]]) -> Batch:
    ids = torch.tensor(prompts, device=reference.model.device)
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def _search(reference: Reference, words: list[int], prompts: list[tuple[int, ...]]) -> list[list[list[int]]]:
    beams, end = reference.params["num_beams"], words[0]
    rules = {"prefix_allowed_tokens_fn": lambda *_: words, "renormalize_logits": True, "length_penalty": 1.0}
    _, new = generate(reference, _batch(reference, prompts), _STEPS, beams, eos_token_id=end, **rules)
    answers = [each[: each.index(end) + 1] if end in each else each for each in new]
    return [answers[at : at + beams] for at in range(0, len(answers), beams)]
