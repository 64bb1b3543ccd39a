"""The grid of series by days: its columns, and the mark of each night."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import islice

from harness.history.changes import Change
from harness.history.news import RECENT
from harness.history.series import Night, Point, Series
from harness.history.shifts import Shift
from harness.model import State, Status
from harness.report.changes import where
from harness.verdict.rules import worst

COLUMNS = 30
MARKS = {
    "bad": ("✗", "unexpected"),
    "timeout": ("T", "timed out"),
    "unsure": ("?", "not judged"),
    "slower": ("▼", "slower"),
    "larger": ("+", "more memory"),
    "flaky": ("~", "passed, but flaky"),
    "faster": ("▲", "faster from here"),
    "smaller": ("-", "less memory from here"),
    "news": ("★", "news"),
    "skipped": ("○", "skipped"),
    "ok": ("✓", "as expected"),
}
"""Of several that fit a night, it gets the first."""

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Column:
    """A day, or several in a row on which nothing ran."""

    first: date
    last: date
    is_gap: bool
    """No nightly ran. Someone may have run a bug by hand."""

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1


def columns(days: Collection[date], nightly_days: Collection[date], due: date) -> list[Column]:
    """Newest first, from the last day whose night is `due`. Until the first nightly, any run is one."""
    found: list[Column] = []
    first_nightly, later = min(nightly_days, default=date.max), due + _DAY
    for day in islice(sorted({*days, *nightly_days}, reverse=True), COLUMNS):
        if later - day > _DAY:
            found.append(Column(day + _DAY, later - _DAY, is_gap=True))
        found.append(Column(day, day, is_gap=first_nightly < day and day not in nightly_days))
        later = day
    return found[:COLUMNS]


@dataclass(frozen=True)
class Mark:
    night: Night
    kind: str


@dataclass(frozen=True)
class Row:
    series: Series
    marks: list[Mark]
    """Oldest first."""
    troubles: list[Change]
    """Those that last, accepted or not."""

    @classmethod
    def of(cls, series: Series, changes: Sequence[Change], nights: int) -> "Row":
        marks = [
            Mark(night, _kind(points, [_mark_of(each) for each in changes if _is_marked_on(each, night)]))
            for night, points in list(series.by_night.items())[-nights:]
        ]
        return cls(
            series, marks, [each for each in changes if each.can_be_accepted or _is_intermittent(each)]
        )

    @property
    def needs_a_person(self) -> bool:
        return any(change.is_open for change in self.troubles)

    def timeouts_since(self, time: datetime) -> int:
        return sum(mark.kind == "timeout" and mark.night.time >= time for mark in self.marks)

    def sides_now(self) -> dict[str, Point]:
        """A run of some sides hides none of the others, but one that is no longer run drops out."""
        since = self.series.nights[-1].time - RECENT
        return {side: last for side, (*_, last) in self.series.sides.items() if last.night.time >= since}

    def by_day(self) -> dict[date, list[Mark]]:
        """Each day's worst, and then its newest."""
        days = defaultdict(list)
        newest_first = reversed(self.marks)
        for mark in sorted(newest_first, key=lambda mark: list(MARKS).index(mark.kind)):
            days[mark.night.time.date()].append(mark)
        return days


def _is_marked_on(change: Change, night: Night) -> bool:
    """A trouble marks each of its nights, and other news only its first."""
    is_trouble = change.kind == "flaky" or (change.is_shift and change.is_bad)
    return change.holds_on(night) if is_trouble else change.points[0].night is night


def tags(changes: Iterable[Change]) -> list[str]:
    """What the filter `show` knows them by."""
    found = set()
    for change in changes:
        found |= {"person"} if change.is_open else set()
        found.add("unsure" if change.kind == "untold" else _mark_of(change))
    return sorted(found)


def _is_intermittent(change: Change) -> bool:
    return change.state == "intermittent"


def _mark_of(change: Change) -> str:
    if not isinstance(change.what, Shift):
        return "flaky" if change.kind == "flaky" else "news"
    if change.kind == "memory":
        return "larger" if change.what.is_bad else "smaller"
    return change.state


def _kind(points: Mapping[str, Point], of_changes: Sequence[str]) -> str:
    states = {point.state for point in points.values()}
    if states - {State.INCONCLUSIVE} == {State.SKIPPED}:
        return "skipped"
    status = worst(Status(point.status) for point in points.values())
    if status == Status.UNEXPECTED:
        return "bad"
    if any(point.mishap == "timeout" and not point.state.is_judged for point in points.values()):
        return "timeout"
    kinds = [*of_changes, "unsure" if status or not all(state.is_judged for state in states) else "ok"]
    return min(kinds, key=list(MARKS).index)


def labels(rows: Sequence[Row]) -> dict[str, str]:
    """For each series, its device and what tells it from the other series of its bug."""
    found = {}
    for series in (row.series for row in rows):
        siblings = [row.series for row in rows if row.series.bug == series.bug]
        differing = {
            name: value
            for name, value in series.params.items()
            if any(each.params.get(name) != value for each in siblings)
        }
        alike = all(each.hardware == series.hardware for each in siblings)
        hardware = series.device if alike else series.hardware
        found[series.id] = where(replace(series, params=differing, hardware=hardware))
    return found
