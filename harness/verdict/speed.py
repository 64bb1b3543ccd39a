"""Is a side faster or slower than `before`?"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

from msgspec import Struct

MIN_PAIRS = 3
MIN_EFFECT = 0.03


class Speed(Struct, frozen=True):
    change: Literal["faster", "slower", "same", "unknown"]
    ratio: float
    """The side's throughput over that of `before`."""
    interval: tuple[float, float] | None = None


def compare_speed(before: Sequence[float], side: Sequence[float]) -> Speed | None:
    """Each pair of values comes from two processes that ran one after the other."""
    if not before or len(before) != len(side) or min(*before, *side) <= 0:
        return None
    logs = [math.log(new / old) for old, new in zip(before, side, strict=True)]
    ratio = math.exp(fmean(logs))
    if len(logs) < MIN_PAIRS:
        return Speed("unknown", ratio)
    from scipy.special import stdtrit  # slow to import, and most runs never get here

    margin = math.exp(stdtrit(len(logs) - 1, 0.975) * stdev(logs) / math.sqrt(len(logs)))
    low, high = ratio / margin, ratio * margin
    if abs(ratio - 1) >= MIN_EFFECT and not low <= 1 <= high:
        return Speed("faster" if ratio > 1 else "slower", ratio, (low, high))
    return Speed("same" if low > 0.9 and high < 1.1 else "unknown", ratio, (low, high))
