"""What the pages show of a series: its marks in the grid, its charts and its sweeps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from harness.history.changes import Change, measured
from harness.history.news import RECENT
from harness.history.quantities import QUANTITIES, THROUGHPUT
from harness.history.series import Night, Point, Series
from harness.history.shifts import Shift
from harness.model import State, Status
from harness.report.changes import where
from harness.report.grid import Cell, lay_out
from harness.results.reading import comparison_at
from harness.verdict.rules import worst
from harness.verdict.speed import CONFIDENCE

MARKS = {
    "ok": ("✓", "as expected"),
    "bad": ("✗", "unexpected"),
    "unsure": ("?", "could not tell"),
    "slower": ("▼", "slower from here"),
    "faster": ("▲", "faster from here"),
    "larger": ("+", "more memory from here"),
    "smaller": ("-", "less memory from here"),
    "news": ("★", "news"),
    "skipped": ("○", "skipped"),
}

_CHARTED_NIGHTS = 365
_SWEEPS = 3


@dataclass(frozen=True)
class Mark:
    night: Night
    kind: str


@dataclass(frozen=True)
class Row:
    series: Series
    marks: list[Mark]
    """Oldest first."""

    @classmethod
    def of(cls, series: Series, changes: Sequence[Change], nights: int) -> "Row":
        begun = {
            change.points[0].night: _mark_of(change)
            for change in changes
            if change.kind == "verdict" or change.is_shift
        }
        marks = [
            Mark(night, _kind(points, begun.get(night)))
            for night, points in list(series.by_night().items())[-nights:]
        ]
        return cls(series, marks)

    def sides_now(self) -> dict[str, Point]:
        """A run of some sides hides none of the others, but one that is no longer run drops out."""
        since = self.series.nights[-1].time - RECENT
        return {side: last for side, (*_, last) in self.series.sides.items() if last.night.time >= since}

    def by_day(self) -> dict[date, list[Mark]]:
        days = defaultdict(list)
        for mark in self.marks:
            days[mark.night.time.date()].append(mark)
        return days


def _mark_of(change: Change) -> str:
    if not isinstance(change.what, Shift):
        return "news"
    if change.kind == "memory":
        return "larger" if change.what.is_bad else "smaller"
    return change.state


def _kind(points: Mapping[str, Point], begun: str | None) -> str:
    states = {point.state for point in points.values()}
    if states - {State.INCONCLUSIVE} == {State.SKIPPED}:
        return "skipped"
    status = worst(Status(point.status) for point in points.values())
    if status == Status.UNEXPECTED:
        return "bad"
    if status or not all(state.is_judged for state in states):
        return "unsure"
    return begun or "ok"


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


def charts(series: Series, changes: Sequence[Change]) -> Iterator[dict[str, Any]]:
    nights = series.nights[-_CHARTED_NIGHTS:]

    def chart(
        title: str, sides: Mapping[str, Mapping[Night, Sequence[float]]], **more: object
    ) -> dict[str, Any]:
        lines = [
            {
                "name": side,
                "style": list(series.sides).index(side),
                "points": [known.get(night) for night in nights],
            }
            for side, known in sides.items()
        ]
        return {"title": title, "times": [night.time.timestamp() for night in nights], "lines": lines, **more}

    ratios: defaultdict[str, dict[Night, Sequence[float]]] = defaultdict(dict)
    for quantity in QUANTITIES:
        by_unit: defaultdict[str, dict[str, dict[Night, Sequence[float]]]] = defaultdict(dict)
        for side, points in series.sides.items():
            for point in measured(points[-_CHARTED_NIGHTS:], quantity):
                level = point.levels[quantity]
                by_unit[level.unit].setdefault(side, {})[point.night] = (level.value, level.low, level.high)
                if quantity is THROUGHPUT and point.speed and point.speed.interval:
                    ratios[side][point.night] = (point.speed.ratio, *point.speed.interval)
        shifts = [
            {"time": change.since.timestamp(), "label": f"{change.side} {change.what.size}"}
            for change in changes
            if isinstance(change.what, Shift)
            and change.what.of is quantity
            and change.since >= nights[0].time
        ]
        for unit, sides in by_unit.items():
            yield chart(f"{quantity.title} in {unit}, with each night's range", sides, shifts=shifts)
    if ratios:
        yield chart(f"Speed relative to before, with its {CONFIDENCE:.0%} interval", ratios, shifts=[])


def sweeps(of_one_bug: Sequence[Series]) -> Iterator[dict[str, Any]]:
    """The last few, newest first. A folder holds one invocation, and so one sweep of a bug."""
    folders: defaultdict[Path, list[Night]] = defaultdict(list)
    for night in (night for series in of_one_bug for night in series.nights if night.swept):
        folders[night.location.file].append(night)
    for nights in sorted(folders.values(), key=lambda each: each[0].time, reverse=True)[:_SWEEPS]:
        cells = [Cell.of(comparison_at(night.location)) for night in nights]
        # Cells end in any order. Shorter first puts whole numbers in order too.
        cells.sort(key=lambda cell: [(len(value), value) for value in cell.values.values()])
        headers, rows = lay_out(cells)
        location = nights[0].location
        yield {
            "location": location,
            "first": comparison_at(location),
            "cells": len(cells),
            "headers": headers,
            "rows": rows,
        }
