"""Memory grows with every long text that a BPE encodes (huggingface/tokenizers#1539)."""

import itertools
import re

from tokenizers import Tokenizer, models

import repro_probe as probe

VOCABULARY = {token: number for number, token in enumerate([*"0123456789", "10"])}

tokenizer = Tokenizer(models.BPE(VOCABULARY, [("1", "0")]))
numbers = itertools.count(10**9)
wrong: list[str] = []


def encode() -> int:
    """A new text each time. With no pre-tokenizer, all of it is one word."""
    text = str(next(numbers)) * probe.params["copies"]
    ids = tokenizer.encode(text).ids
    if ids != [VOCABULARY[token] for token in re.findall("10|.", text)]:
        wrong.append(text[:10])
    return len(text)


probe.measure("characters/s", encode)
probe.check("the tokens equal a plain split", not wrong, f"they do not for the copies of {wrong[:3]}")
