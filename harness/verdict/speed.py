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
    side that stalls now and then. Where the plain mean is far from the trimmed one, it decides.
    """
    logs = [math.log(side / before) for before, side in pairs]
    if len(logs) < MIN_PAIRS:
        return Speed("unknown", math.exp(fmean(logs)), None, len(logs)) if logs else None
    trimmed = _finding(logs, _TRIMMED)
    is_far = abs(math.exp(fmean(logs)) - 1) >= _SAME_WITHIN
    return _finding(logs, _UNTRIMMED) if trimmed.change == "same" and is_far else trimmed


def _finding(logs: Sequence[float], cut: float) -> Speed:
    from scipy.stats import mstats  # slow to import

    low, high = map(math.exp, mstats.trimmed_mean_ci(logs, (cut, cut), alpha=1 - CONFIDENCE))
    ratio = math.sqrt(low * high)
    if abs(ratio - 1) >= MIN_EFFECT and not low <= 1 <= high:
        return Speed("faster" if ratio > 1 else "slower", ratio, (low, high), len(logs))
    same = max(1 - low, high - 1) < _SAME_WITHIN
    return Speed("same" if same else "unknown", ratio, (low, high), len(logs))


def is_precise(speed: Speed | None, max_slowdown: float | None = None) -> bool:
    """Whether to stop measuring. Only the interval's width counts: stopping on its place would bias it."""
    if speed is None or speed.interval is None or speed.pairs < _PAIRS_TO_TRUST_A_WIDTH:
        return False
    gate = math.inf if max_slowdown is None else max(max_slowdown / 100, MIN_EFFECT)
    return speed.interval[1] / speed.ratio <= 1 + min(_PRECISE_WITHIN, gate)


def figure(rate: float) -> str:
    return f"{rate:,.0f}" if abs(rate) >= 100 else f"{rate:.3g}"
