"""What changed in a series, and whether it needs a person. docs/nightly.md states the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby, takewhile
from statistics import median
from typing import Literal

from harness.history.quantities import QUANTITIES, Quantity
from harness.history.series import History, Night, Point, Series
from harness.history.shifts import LASTS, Shift, find_shifts
from harness.model import BEFORE, LATEST, Acceptance, Outcome, Posting, Search, State, Status
from harness.text import digest
from harness.verdict.speed import figure

SETTLED_AFTER = 7
"""A flaky side is steady again after this many nights without a flip."""

_MISHAPS: dict[Outcome | None, str] = {"timeout": "timed out", "oom": "ran out of memory"}


@dataclass(frozen=True)
class Flaky:
    """Between these states from night to night. With none, between the repeats of a night."""

    states: tuple[State, ...] = ()

    def __str__(self) -> str:
        return " ".join(["flaky", *self.states]) if self.states else "intermittent"


@dataclass(frozen=True)
class Change:
    series: Series
    side: str
    what: State | Flaky | Shift
    headline: str
    points: Sequence[Point]
    """The nights for which it has held."""
    baseline: Point | None = None
    """The last good night, or else the night before."""
    status: Status = Status.AS_EXPECTED
    """Anything else needs a person, unless it is accepted."""
    may_recur: bool = False
    """It is flaky and has not settled, so it can be accepted after a good night too."""
    until: Night | None = None
    """Of a shift for the worse: the last night before it was made up, which may follow later shifts."""
    accepted: Acceptance | None = None
    search: Search | None = None
    """The last that a night made for its culprit."""

    @property
    def kind(self) -> Literal["verdict", "flaky", "throughput", "memory", "untold"]:
        if isinstance(self.what, State):
            return "verdict" if self.what.is_judged else "untold"
        return "flaky" if isinstance(self.what, Flaky) else self.what.of.kind

    @property
    def is_shift(self) -> bool:
        return isinstance(self.what, Shift)

    @property
    def state(self) -> str:
        """The name under which it is stored and accepted."""
        return str(self.what)

    @property
    def id(self) -> str:
        return digest(self.series.id, self.side, self.state, self.points[0].night.id)[:8]

    @property
    def since(self) -> datetime:
        return self.points[0].night.time

    @property
    def noticed(self) -> Point:
        """The night on which it became news."""
        if self.is_shift:
            return self.points[:LASTS][-1]
        return _streaks(self.points)[-1][0]

    @property
    def is_open(self) -> bool:
        return bool(self.status) and self.accepted is None

    @property
    def is_bad(self) -> bool:
        """Whether it is for the worse, even if it is over."""
        return self.what.is_bad if isinstance(self.what, Shift) else bool(self.failures)

    def holds_on(self, night: Night) -> bool:
        return self.since <= night.time <= (self.until or self.points[-1].night).time

    @property
    def can_be_accepted(self) -> bool:
        return bool(self.status) or self.may_recur

    @property
    def failures(self) -> list[Point]:
        """The nights that needed a person."""
        return [point for point in self.points if point.status]

    def is_meant_by(self, record: Acceptance | Posting) -> bool:
        """Not by its id, as its first night may move when results are added."""
        same = (record.series, record.side, record.state) == (self.series.id, self.side, self.state)
        last = self.points[-1]
        is_known = self.is_shift or last.failure in record.failures
        return same and is_known and self.since <= record.during <= last.night.time

    @property
    def ways_of_failing(self) -> tuple[str, ...]:
        return tuple(sorted({point.failure for point in self.points}))

    @property
    def during(self) -> datetime:
        """A second shift may have begun unnoticed in the last nights. It is not meant with this one."""
        return (self.noticed if self.is_shift else self.points[-1]).night.time

    @property
    def packages(self) -> dict[str, tuple[str | None, str | None]]:
        old, new = self.baseline.software if self.baseline else {}, self.points[0].software
        names = sorted(old.keys() | new.keys()) if old and new else []
        names.sort(key=lambda name: name not in self.points[0].under_test)
        return {name: (old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)}

    def acceptance(self, note: str, now: datetime) -> Acceptance:
        return Acceptance(
            bug=self.series.bug,
            time=now,
            note=note,
            series=self.series.id,
            side=self.side,
            state=self.state,
            during=self.during,
            failures=self.ways_of_failing,
        )


def find_changes(history: History) -> list[Change]:
    """The open ones first, then the newest."""
    changes, searches = [], {each.change: each for each in history.searches if each.change}
    for series in history.series:
        for side, points in series.sides.items():
            own = [point for point in points if not point.follows_before]
            judged = [point for point in own if point.state.is_judged]
            for change in (
                *_verdicts(series, side, judged),
                *_unjudged(series, side, own),
                *(each for quantity in QUANTITIES for each in _shifts(series, side, quantity)),
            ):
                status = Status.AS_EXPECTED if series.own_fix else change.status
                accepted = _accepted(change, history.acceptances)
                changes.append(
                    replace(change, status=status, accepted=accepted, search=searches.get(change.id))
                )
    changes.sort(key=lambda change: change.noticed.night.time, reverse=True)
    return sorted(changes, key=lambda change: (not change.is_open, change.is_open and change.status))


def measured(points: Sequence[Point], quantity: Quantity) -> list[Point]:
    """The points that have a level of it, from the same work as the last."""
    found = [point for point in points if quantity in point.levels]
    return [point for point in found if point.levels[quantity].work == found[-1].levels[quantity].work]


def _accepted(change: Change, acceptances: Sequence[Acceptance]) -> Acceptance | None:
    return next(filter(change.is_meant_by, reversed(acceptances)), None)


def _streaks(points: Sequence[Point]) -> list[list[Point]]:
    return [list(streak) for _, streak in groupby(points, lambda point: point.state)]


def _verdicts(series: Series, side: str, points: Sequence[Point]) -> Iterator[Change]:
    streaks, explained = _streaks(points), set[int]()
    for flips in _flaky_periods(streaks):
        last = streaks[flips[-1]]
        settled = len(last) >= SETTLED_AFTER
        explained.update(flips[: -1 if settled else None])
        nights = [point for index in flips for point in streaks[index][:SETTLED_AFTER]]
        states = sorted({point.state for point in nights})
        headline = f"flaky: {len(flips)} flips between {' and '.join(states)}, with nothing changed"
        goes_on = last is streaks[-1] and not settled
        status = Status(last[-1].status) if goes_on else Status.AS_EXPECTED
        may_recur = goes_on and any(point.status for point in nights)
        yield Change(series, side, Flaky(tuple(states)), headline, nights, status=status, may_recur=may_recur)
    for index, streak in enumerate(streaks):
        earlier = [each[-1] for each in streaks[:index]]
        news = (_upstream_news if side == LATEST else _pinned_news)(streak, earlier)
        if news and index not in explained:
            good = [point for point in earlier if not point.status] if streak[0].status else []
            status = Status(streak[-1].status) if streak is streaks[-1] else Status.AS_EXPECTED
            baseline = next(reversed(good or earlier), None)
            yield Change(series, side, streak[0].state, news, streak, baseline, status)
    if lately := list(takewhile(lambda point: point.intermittent, reversed(points))):
        yield Change(series, side, Flaky(), "flaky: only some repeats fail", lately[::-1])


def _flaky_periods(streaks: Sequence[Sequence[Point]]) -> list[list[int]]:
    """Groups of streaks that began close together and for no known reason, and came back to a state."""
    periods: list[list[int]] = []
    for index in range(1, len(streaks)):
        if streaks[index][0].software == streaks[index - 1][-1].software:
            if periods and periods[-1][-1] == index - 1 and len(streaks[index - 1]) < SETTLED_AFTER:
                periods[-1].append(index)
            else:
                periods.append([index])
    return [
        period
        for period in periods
        if len({streaks[index][0].state for index in (period[0] - 1, *period)}) <= len(period)
    ]


def _pinned_news(streak: Sequence[Point], earlier: Sequence[Point]) -> str | None:
    if not (earlier or any(point.status for point in streak)):
        return None
    state, was = streak[0].state, earlier[-1].state if earlier else None
    if state in (State.PASSES, State.NOT_REPRODUCED) and streak[0].status:
        return f"no longer reproduces: it {'passes' if state is State.PASSES else 'fails in another way'}"
    return f"{was} → {state}" if was else f"{state}, which is not what its config expects"


def _upstream_news(streak: Sequence[Point], earlier: Sequence[Point]) -> str | None:
    first, states = (
        streak[0],
        [point.state for point in earlier if point.state in (State.FIXED, State.NOT_FIXED)],
    )
    release = first.release or "the newest release"
    if first.state is State.PASSES:
        return f"passes in {release}, which has the bug: luck, or a change in something else"
    if first.state is State.FIXED:
        if not first.release:
            return "passes, in a release whose record is lost"
        if states[-1:] == [State.NOT_FIXED]:
            return f"upstream fixed this in {release}"
        if not (states or first.expected):
            return f"upstream fixed this in {release} or earlier"
        return f"passes again in {release}" if earlier else None
    if first.state is State.NOT_FIXED:
        if streak[-1].status:
            return f"the bug is back in {release}"
        return f"fails as reported again in {release}" if earlier else None
    return f"{first.state} in {release}" if earlier or streak[-1].status else None


def _unjudged(series: Series, side: str, points: Sequence[Point]) -> Iterator[Change]:
    """Only while it lasts: last week's timeout is no news."""
    if points and not (state := points[-1].state).is_judged:
        streak = _streaks(points)[-1]
        release = streak[0].release or "the newest release"
        lasting = Status.COULD_NOT_TELL if len(streak) >= LASTS else Status.AS_EXPECTED
        is_meant = side == BEFORE or (side == LATEST and not streak[-1].status)
        headline, status = {
            State.INCONCLUSIVE: (_MISHAPS.get(streak[-1].mishap, "could not tell"), Status.COULD_NOT_TELL),
            State.SKIPPED: ("skipped", Status.AS_EXPECTED if is_meant else Status.COULD_NOT_TELL),
            State.OUTDATED: (f"the script no longer fits the API of {release}", Status.AS_EXPECTED),
            State.NOT_INSTALLED: ("the newest release could not be installed", lasting),
        }[state]
        baseline = next((point for point in reversed(points) if point.state.is_judged), None)
        yield Change(series, side, state, headline, streak, baseline, status)


def _shifts(series: Series, side: str, quantity: Quantity) -> Iterator[Change]:
    points = measured(series.sides[side], quantity)
    levels = [point.levels[quantity] for point in points]
    values = [level.value for level in levels]
    shifts = find_shifts(values, quantity)
    for shift in shifts:
        # One that has been made up since is over.
        now = shifts[-1].new if shift is not shifts[-1] else median(values[shift.start :][-SETTLED_AFTER:])
        holds = shift.is_bad and shift.is_worse_at(now)
        headline = f"{shift.size}: {figure(shift.old)} → {figure(shift.new)} {levels[0].unit}"
        nights, status = points[shift.start : shift.end], Status.UNEXPECTED if holds else Status.AS_EXPECTED
        until = None
        if holds:
            until = series.nights[-1]
        elif shift.is_bad:
            later = (each for each in shifts if each.start > shift.start)
            made_up = next((each.start for each in later if not shift.is_worse_at(each.new)), len(points))
            until = points[made_up - 1].night
        yield Change(series, side, shift, headline, nights, points[shift.start - 1], status, until=until)
