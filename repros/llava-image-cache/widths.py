"""How many images a scheme of ids has room for, where no collision could be waited for."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_


def bits_of(ids: Sequence[int]) -> float:
    """At most this many, going by a sample: its spread in steps of its stride, and the bits that vary."""
    least = min(ids)
    stride = math.gcd(*(each - least for each in ids)) or 1
    varying = reduce(or_, (each ^ least for each in ids))
    spread = math.log2((max(ids) - least) // stride + 1)
    return spread if varying < 0 else min(spread, varying.bit_count())


def are_counted(ids: Sequence[int]) -> bool:
    """A hash this narrow would have collided twenty times, so these were handed out in turn."""
    return len(set(ids)) == len(ids) and 2 ** bits_of(ids) < len(ids) ** 2 / 40
