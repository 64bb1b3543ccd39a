"""How many bits a cache's key has at most, going by the keys of many different images."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from operator import or_
from typing import Any

Key = tuple[Hashable, ...]
"""An image's ids, or the first of them."""


def bits_of(keys: Sequence[Key]) -> float:
    return min(_by_collisions(keys), sum(map(_by_spread, set(zip(*keys, strict=False)))))


def _by_collisions(keys: Sequence[Key]) -> float:
    """This sees through any scrambling, but only of a short key."""
    pairs = sum(math.comb(count, 2) for count in Counter(keys).values())
    return math.log2(math.comb(len(keys), 2) / pairs) if pairs > 2 else math.inf  # fewer may be bad luck


def _by_spread(ids: Sequence[Any]) -> float:
    """The ids' range in steps of their stride, or the number of bits that vary if that is less."""
    if not all(isinstance(each, int) for each in ids):
        return math.inf
    least = min(ids)
    steps = (max(ids) - least) // (math.gcd(*(each - least for each in ids)) or 1) + 1
    # A hash this narrow would have collided twenty times, so these were handed out in turn.
    if len(set(ids)) == len(ids) and 20 * steps < math.comb(len(ids), 2):
        return math.inf
    varying = reduce(or_, (each ^ least for each in ids))
    return min(math.log2(steps), varying.bit_count() if varying >= 0 else math.inf)
