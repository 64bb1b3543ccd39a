"""Seeded texts of a given length."""

from __future__ import annotations

import random
from typing import Any

_WORDS = ("one", "red", "cat", "sat", "by", "the", "old", "sea", "and", "saw", "two", "ships", "go", "north")


def words(length: int, seed: object) -> str:
    """Each is one token to most tokenizers."""
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=length))


def text_of(tokenizer: Any, length: int, seed: object) -> str:
    return str(
        tokenizer.decode(tokenizer(words(length, seed), add_special_tokens=False)["input_ids"][:length])
    )
