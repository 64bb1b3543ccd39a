"""Prompts, and images that a cache could take for each other."""

import io
import random
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from PIL import Image

from tiny.images import picture, png_bytes

WORDS = ["yes", "no", "the", "a", "cat", "dog", "is", "on", "in", "red", "blue", "what", "where"]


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


def crowd(width: int, height: int, seed: int) -> Iterator[bytes]:
    """So many that a key of 20 bits is shared by 17 pairs of them."""
    chance = random.Random(seed)
    for _ in range(6000):
        yield _bmp(Image.frombytes("RGB", (width, height), chance.randbytes(3 * width * height)))


def near_copies(width: int, height: int, seed: int) -> Iterator[bytes]:
    """Images that a key on a part or a summary would confuse. They are BMPs, which have no checksum."""
    original, chance = picture(height, width, seed), random.Random(seed)
    yield _bmp(original)
    # One step in one colour of one pixel: not in every crop, sample or thumbnail.
    corners = [(0, 0), (width - 1, height - 1)]
    for number, place in enumerate(
        [*corners, *((chance.randrange(width), chance.randrange(height)) for _ in range(10))]
    ):
        changed, colour = original.copy(), list(original.getpixel(place))
        colour[number % 3] ^= 1
        changed.putpixel(place, tuple(colour))
        yield _bmp(changed)
    # The same sum and histogram, and then the same bytes in another shape and with another palette.
    yield _bmp(original.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    yield _bmp(Image.frombytes("RGB", (width // 2, height * 2), original.tobytes()))
    indexed = original.quantize()
    yield _bmp(indexed)
    indexed.putpalette([255 - level for level in indexed.getpalette()])
    yield _bmp(indexed)


def _bmp(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "BMP")
    return file.getvalue() + b"\0\0\0"  # SGLang takes base64 that happens to end in "png" for a path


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
