"""Does memory grow from call to call?"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

from harness.model import Growth, MemoryKind, Reading, Run

MIN_READINGS = 8
_MIN_BYTES = 128 << 10  # an interpreter's own pools move by less
_UNSEEN_BYTES = 32 << 10  # this much fits into pages that are in use already
_SUSPECT_BYTES = 64 << 10  # garbage that waits for its collection grows by less in two turns
_KEEPS_UP = 0.5

_Points = Sequence[tuple[int, int]]
"""The calls so far, and the bytes held then."""


def is_suspect(readings: Sequence[Reading]) -> bool:
    """From the few calls of a plain run. Warm-up and noise seldom add to every one of the last turns.

    A run that is not timed takes one turn, which rules nothing out.
    """
    return len(readings) == 1 or any(
        len(points) > 4
        and all(old < new for (_, old), (_, new) in pairwise(points[-5:]))
        and points[-1][1] - points[-3][1] >= _SUSPECT_BYTES
        for _, points in _by_kind(readings)
    )


def growth_in(readings: Sequence[Reading]) -> list[Growth]:
    return [_finding(of, points) for of, points in _by_kind(readings) if len(points) > 1]


def growth_by_run(runs: Sequence[Run]) -> list[list[Growth]]:
    watched = (run for run in runs if run.purpose == "growth")
    return [growth_in(run.throughput.readings) if run.throughput else [] for run in watched]


def growth_of(runs: Sequence[Run]) -> tuple[Growth, ...]:
    """Of one side: the worst of its runs, for the host and for the GPUs."""
    order = ("steady", "unknown", "leak")
    found = [each for run in growth_by_run(runs) for each in run]
    found.sort(key=lambda each: (order.index(each.change), each.at_most))
    return tuple(sorted({each.of: each for each in found}.values(), key=lambda each: each.of != "host"))


def _by_kind(readings: Sequence[Reading]) -> Iterator[tuple[MemoryKind, _Points]]:
    yield "host", [(each.calls, each.host) for each in readings]
    yield "gpu", [(each.calls, each.gpu) for each in readings if each.gpu is not None]


def _finding(of: MemoryKind, points: _Points) -> Growth:
    """The first quarter is warm-up. A leak climbs through the other three, and does not slow down."""
    calls = points[-1][0]
    if len(points) < MIN_READINGS:
        rate = _rate(points[-2:-1], points[-1:])
        return Growth("unknown", of, rate, max(rate, 0), calls)
    second, third, last = (points[len(points) * at // 4 : len(points) * (at + 1) // 4] for at in (1, 2, 3))
    middle, end = points[: len(points) // 2][-2:], points[-2:]
    rate = _rate(middle, end)
    # Noise can hide a leak as large as itself, so the bound takes the whole range.
    later = _held(points[len(points) // 2 - 2 :])
    at_most_rate = (max(later) - min(later) + _UNSEEN_BYTES) / (end[0][0] - middle[-1][0])
    climbs = all(
        min(_held(new)) >= max(_held(old)) and median(_held(new)) - median(_held(old)) >= _MIN_BYTES
        for old, new in pairwise((second, third, last))
    )
    if climbs and _rate(third, last) >= _KEEPS_UP * _rate(second, third) and end[-1][1] > last[0][1]:
        return Growth("leak", of, rate, at_most_rate, calls)
    is_level = min(_held(end)) - max(_held(middle)) < _MIN_BYTES
    return Growth("steady" if is_level else "unknown", of, rate, at_most_rate, calls)


def _held(points: _Points) -> list[int]:
    return [held for _, held in points]


def _rate(old: _Points, new: _Points) -> float:
    calls = fmean(calls for calls, _ in new) - fmean(calls for calls, _ in old)
    return (fmean(_held(new)) - fmean(_held(old))) / calls
