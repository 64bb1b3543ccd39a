"""The key by which the cache knows an image must be neither short nor made from a part of the image."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise, takewhile
from operator import eq
from typing import Any

from checks import GREEDY, Judge
from prompts import Prompt
from widths import Key, bits_of

APART = "the cache tells images apart"
KEY_LENGTH = 64
"""How many of an image's ids are looked at. They repeat long before that."""


def expect_apart(judge: Judge, copies: Sequence[Prompt]) -> None:
    """Keys and values would not show one wrong pixel, so these are not held to the reference."""
    judge.server.flush()
    for number, prompt in enumerate(copies):
        judge.server.prefills.clear()
        one_token = {**GREEDY, "max_new_tokens": 1}
        judge.server.generate(text=prompt.text, image_data=prompt.image_data, sampling_params=one_token)
        _expect_no_reuse(judge, f"near copy {number}", prompt)


def expect_wide(judge: Judge, crowd: Sequence[Prompt], bits: int) -> None:
    """The crowd's prompts differ only in their images. SGLang gives each its ids, but runs no model."""
    start = len(judge.tokenizer.encode(crowd[0].system))

    def message_of(prompt: Prompt) -> Any:
        return judge.server.tokenize(prompt.text, prompt.image_data)

    def key_of(message: Any) -> Key:
        return tuple(judge.server.ids(message)[start : start + KEY_LENGTH])

    with judge.server.unprepared_images():
        keys = {prompt: key_of(message_of(prompt)) for prompt in crowd}
    message = message_of(crowd[0])
    own, flipped = key_of(message), list(map(key_of, _with_each_bit_flipped(message)))

    def width(length: int) -> float:
        # A key that was cut short and then scrambled looks wide, but most bits of the hash do not reach it.
        heeded = sum(key[:length] != own[:length] for key in flipped) or math.inf
        return min(heeded, bits_of([key[:length] for key in keys.values()]))

    # An image's first id decides whether the cache matches into it, unless sharing that proves harmless.
    found = width(1)
    if found < bits - 0.5:
        alike = max(
            pairwise(sorted(keys, key=keys.__getitem__)), key=lambda two: _shared(*map(keys.get, two))
        )
        _send_twice(judge, f"the most alike of {len(crowd):,} images", alike)
        shared = _shared(*(key_of(message_of(each)) for each in alike))
        if shared == KEY_LENGTH:
            return  # either a check has just failed, or the cache goes by something other than ids
        found = width(KEY_LENGTH) if shared else found
    judge.report(APART, found >= bits - 0.5, f"an image's id has {found:.0f} bits, and {bits} are asked for")


def _with_each_bit_flipped(message: Any) -> list[Any]:
    given = getattr(message, "image_hash", None)
    if not isinstance(given, int):
        return []
    copies = [copy(message) for _ in range(max(given.bit_length(), 64))]
    for bit, each in enumerate(copies):
        each.image_hash = given ^ (1 << bit)
    return copies


def _shared(one: Any, other: Any) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _send_twice(judge: Judge, case: str, prompts: Sequence[Prompt]) -> None:
    judge.server.flush()
    for prompt in prompts:
        judge.generate(case, prompt)
        _expect_no_reuse(judge, case, prompt)
    for again in (replace(prompt, question=" no") for prompt in prompts):
        judge.generate(f"{case}, again", again)
        judge.expect_reuse(f"{case}, again", again, enabled=True)


def _expect_no_reuse(judge: Judge, case: str, prompt: Prompt) -> None:
    """The prompt was just sent, with a new image."""
    taken = judge.prefill(prompt).cached - len(judge.tokenizer.encode(prompt.system))
    judge.report(APART, taken <= 0, f"{case}: {taken} tokens of a new image came from the cache")
