"""Prompts, and pairs of images whose hashes agree or differ as asked."""

import random
from base64 import b64encode
from dataclasses import dataclass
from itertools import count

from checkpoint import WORDS

from tiny.images import picture, png_bytes


@dataclass(frozen=True)
class Prompt:
    system: str
    image: bytes | None
    question: str

    @property
    def text(self) -> str:
        return self.system + ("<image>" if self.image else "") + self.question

    @property
    def image_data(self) -> str | None:
        return b64encode(self.image).decode() if self.image else None


def words(length: int, seed: int) -> str:
    """Each word is one token, for the real tokenizers too."""
    return "".join(f" {word}" for word in random.Random(seed).choices(WORDS, k=length))


def png(width: int, height: int, seed: int) -> bytes:
    return png_bytes(picture(height, width, seed))


def pair(first: bytes, second: bytes, modulus: int, collide: bool) -> tuple[bytes, bytes]:
    """Two files whose hashes are equal modulo `modulus`, or are not.

    SGLang hashes a file's base64. Bytes after a PNG's end change that and not the picture, which is
    far quicker than drawing pictures until two collide.
    """
    seen: dict[int, bytes] = {}
    for number in count():
        one, other = (file + b"%d\0\0\0" % number for file in (first, second))
        seen[_hash(one) % modulus] = one
        match = seen.get(_hash(other) % modulus)
        if not collide and match is None:
            return one, other
        # In the report the second placeholder ids differ, so the cache matches exactly one token.
        if collide and match and ((_hash(match) >> 16) - (_hash(other) >> 16)) % modulus:
            return match, other
        if not collide:
            seen.clear()
    raise AssertionError("unreachable")


def _hash(file: bytes) -> int:
    return hash(b64encode(file).decode())
