"""Lasting shifts in a quantity, such as throughput or peak memory.

This is the sequential change-point model of Hawkins, Qiu and Kang (2003): after each night, take the
split of the nights so far with the largest two-sample t, and start again from it if it is significant.
Later nights never move a shift that was found. The threshold is Bonferroni's bound over the splits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harness.history.quantities import THROUGHPUT, Quantity

MIN_SHIFT = 0.05
LASTS = 3
_ALPHA = 0.01
_WINDOW = 60
_OUTLIER_DEVIATIONS = 6  # median absolute ones: four standard deviations


@dataclass(frozen=True)
class Shift:
    start: int
    """The first night at the new level."""
    end: int
    old: float
    new: float
    of: Quantity

    @property
    def ratio(self) -> float:
        return self.new / self.old

    @property
    def size(self) -> str:
        return f"{abs(self.ratio - 1):.0%} {self}"

    def __str__(self) -> str:
        return self.of.down if self.ratio < 1 else self.of.up

    def is_worse_at(self, level: float) -> bool:
        """Whether a level is clearly worse than the old one."""
        rise = level / self.old - 1
        return (rise if self.of.is_cost else -rise) >= MIN_SHIFT / 2

    @property
    def is_bad(self) -> bool:
        return self.is_worse_at(self.new)


def find_shifts(values: Sequence[float], of: Quantity = THROUGHPUT) -> list[Shift]:
    bounds = [0, *_starts([math.log(value) for value in values]), len(values)]
    shifts = (
        Shift(start, end, median(values[earlier:start][-_WINDOW:]), median(values[start:end][:_WINDOW]), of)
        for (earlier, start), (_, end) in pairwise(pairwise(bounds))
    )
    return [shift for shift in shifts if is_large(shift.ratio) and abs(shift.new - shift.old) >= of.min_step]


def is_large(ratio: float) -> bool:
    return abs(ratio - 1) >= MIN_SHIFT


def _starts(logs: list[float]) -> list[int]:
    array, sums, starts = np.array(logs), [0.0, *accumulate(logs)], [0]
    for end in range(2 * LASTS, len(logs) + 1):
        first = max(starts[-1], end - _WINDOW)
        if end - first < 2 * LASTS:
            continue
        # Most nights need no test: the last few do not all lie to one side.
        mean = (sums[end - LASTS] - sums[first]) / (end - LASTS - first)
        last = logs[end - LASTS : end]
        if max(min(last) - mean, mean - max(last)) > MIN_SHIFT / 4 and (split := _split(array[first:end])):
            starts.append(first + split)
    return starts[1:]


def _split(logs: NDArray[np.float64]) -> int | None:
    count, sizes = len(logs), np.arange(1, len(logs))
    # Clipped to the levels that lasted, a few wild nights cannot hide a step.
    lasting = np.sort(sliding_window_view(logs, LASTS))
    clipped = logs.clip(*sorted((lasting[:, -1].min() - MIN_SHIFT, lasting[:, 0].max() + MIN_SHIFT)))
    split = 1 + int(np.argmax(np.cumsum(clipped - clipped.mean())[:-1] ** 2 / (sizes * (count - sizes))))
    if min(split, count - split) < LASTS:
        return None
    old, new = logs[:split], logs[split:]
    level, new_level = median(old.tolist()), median(new.tolist())
    step = new_level - level
    if not is_large(math.exp(step)):
        return None
    moved = (new - level) / step
    if moved[0] < 1 / 2 or moved[-LASTS:].min() < 1 / 3:
        return None
    deviations = np.abs(np.concatenate([old - level, new - new_level]))
    usual = deviations <= max(_OUTLIER_DEVIATIONS * median(deviations.tolist()), MIN_SHIFT)
    return split if _p_value(old[usual[:split]], new[usual[split:]]) * (count - 1) < _ALPHA else None


def _p_value(old: NDArray[np.float64], new: NDArray[np.float64]) -> float:
    from scipy.special import stdtr  # slow to import, and `ttest_ind` takes a millisecond a call

    if min(len(old), len(new)) < 2:
        return 1
    freedom = len(old) + len(new) - 2
    variance = (old.var() * len(old) + new.var() * len(new)) / freedom * (1 / len(old) + 1 / len(new))
    return float(2 * stdtr(freedom, -abs(new.mean() - old.mean()) / math.sqrt(variance + 1e-18)))
