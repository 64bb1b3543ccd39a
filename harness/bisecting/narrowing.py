"""What to try next. These rules run nothing themselves, and may ask about the same thing twice."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from harness.model import Mark

Taken = frozenset[str]
"""The changes that are made. With none it is the good end, and with all the bad one."""
Links = Mapping[str, Set[str]]


class Gap(NamedTuple):
    good: Taken
    bad: Taken
    """It has one more change, or several that could not be judged apart."""


def narrow(count: int, state_at: Callable[[int], Mark]) -> tuple[int, int]:
    """The closest bad and good positions, given that the first is bad and the last is good."""
    low, high, unknowns = 0, count - 1, set[int]()
    while (at := _next_to_try(low, high, unknowns)) is not None:
        state = state_at(at)
        if state == "unknown":
            unknowns.add(at)
        else:
            low, high = (at, high) if state == "bad" else (low, at)
    return low, high


def _next_to_try(low: int, high: int, unknowns: Set[int]) -> int | None:
    """The middle of the widest untried gap: releases that fail in another way come in runs."""
    marks = sorted({low, high, *(at for at in unknowns if low < at < high)})
    start, stop = max(pairwise(marks), key=lambda gap: gap[1] - gap[0])
    return (start + stop) // 2 if stop - start > 1 else None


def needed_changes(changes: Sequence[str], brings: Links, state_of: Callable[[Taken], Mark]) -> list[Gap]:
    """A gap for each change that the bug needs. `brings` has what must change along with each.

    Once a change is found, it is tried alone. If that is good, the bug needs another too.
    """
    order = sorted(changes, key=lambda change: len(reachable({change}, brings)))
    gaps, found, bad = list[Gap](), Taken(), Taken(changes)
    while True:
        gap = _close_in(Gap(found, bad), order, brings, state_of)
        gaps.append(gap)
        found, bad = reachable(found | (gap.bad - gap.good), brings) & gap.bad, gap.bad
        if found == bad or state_of(found) != "good":
            return gaps


def reachable(start: Set[str], links: Links) -> Taken:
    found = Taken(start)
    while more := {other for each in found for other in links.get(each, ())} - found:
        found |= more
    return found


def _close_in(gap: Gap, order: Sequence[str], brings: Links, state_of: Callable[[Taken], Mark]) -> Gap:
    for taken in _between(gap, order, brings):
        if gap.good < taken < gap.bad and (state := state_of(taken)) != "unknown":
            smaller = Gap(taken, gap.bad) if state == "good" else Gap(gap.good, taken)
            return _close_in(smaller, order, brings, state_of)
    return gap


def _between(gap: Gap, order: Sequence[str], brings: Links) -> Iterator[Taken]:
    """Halves first, then quarters, as in Zeller's delta debugging. Declared bounds are broken only last."""
    left = [change for change in order if change in gap.bad - gap.good]
    for links in (brings, {}):
        size = len(left)
        while size > 1:
            size = (size + 1) // 2
            for start in range(0, len(left), size):
                yield gap.good | (reachable(set(left[start : start + size]), links) & gap.bad)
