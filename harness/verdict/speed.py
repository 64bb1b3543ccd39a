"""Is a side faster or slower than `before`?"""

import math
from collections.abc import Sequence
from statistics import fmean

from harness.model import Run, Speed

MIN_PAIRS = 5
MIN_EFFECT = 0.03
CONFIDENCE = 0.99
_TRIMMED = 0.2
_UNTRIMMED = 1e-9  # SciPy fails on 0
_SAME_WITHIN = 0.1
_PRECISE_WITHIN = 0.05
_PAIRS_TO_TRUST_A_WIDTH = 20


def paired_samples(before: Sequence[Run], side: Sequence[Run]) -> list[tuple[float, float]]:
    """The samples of `before` and of the side that lay next to each other in time."""
    old, new = ({run.repeat: run.throughput for run in runs} for runs in (before, side))
    both = [
        (one, two) for repeat, two in new.items() if (one := old.get(repeat)) and two and one.unit == two.unit
    ]
    # Those taken in turns lie so much closer that the others would only add noise.
    in_turns = [(one, two) for one, two in both if len(one.samples) > 1]
    return [pair for one, two in in_turns or both for pair in zip(one.samples, two.samples, strict=False)]


def compare_speed(pairs: Sequence[tuple[float, float]]) -> Speed | None:
    """Each pair is a sample of the throughput of `before` and of the side, taken next to each other.

    The mean is trimmed (Tukey and McLaughlin), as a noisy neighbour spoils a few pairs badly. So does a
    side that stalls now and then. Where all the time taken tells another story, that decides.
    """
    logs = [math.log(side / before) for before, side in pairs]
    if len(logs) < MIN_PAIRS:
        return Speed("unknown", math.exp(fmean(logs)), None, len(logs)) if logs else None
    low, high = map(math.exp, _interval_of_mean(logs, _TRIMMED))
    trimmed = _finding(math.sqrt(low * high), low, high, len(pairs))
    usual_time = fmean(1 / before for before, _ in pairs)
    times = [1 + (1 / side - 1 / before) / usual_time for before, side in pairs]
    if abs(math.log(trimmed.ratio * fmean(times))) < _SAME_WITHIN:
        return trimmed
    shortest, longest = _interval_of_mean(times, _UNTRIMMED)
    shortest = max(shortest, fmean(times) / 100)  # the interval does not know that times are positive
    return _finding(1 / fmean(times), 1 / longest, 1 / shortest, len(pairs))


def _interval_of_mean(values: Sequence[float], cut: float) -> tuple[float, float]:
    from scipy.stats import mstats  # slow to import

    low, high = mstats.trimmed_mean_ci(values, (cut, cut), alpha=1 - CONFIDENCE)
    return float(low), float(high)


def _finding(ratio: float, low: float, high: float, pairs: int) -> Speed:
    if abs(ratio - 1) >= MIN_EFFECT and not low <= 1 <= high:
        return Speed("faster" if ratio > 1 else "slower", ratio, (low, high), pairs)
    same = max(1 - low, high - 1) < _SAME_WITHIN
    return Speed("same" if same else "unknown", ratio, (low, high), pairs)


def is_precise(speed: Speed | None, max_slowdown: float | None = None) -> bool:
    """Whether to stop measuring. Only the interval's width counts: stopping on its place would bias it."""
    if speed is None or speed.interval is None or speed.pairs < _PAIRS_TO_TRUST_A_WIDTH:
        return False
    gate = math.inf if max_slowdown is None else max(max_slowdown / 100, MIN_EFFECT)
    return speed.interval[1] / speed.ratio <= 1 + min(_PRECISE_WITHIN, gate)


def figure(rate: float) -> str:
    return f"{rate:,.0f}" if abs(rate) >= 100 else f"{rate:.3g}"
