"""Stored comparisons, sorted into series. A series never mixes hardware or parameters."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.files import digest
from harness.results.reading import Place, read_records
from harness.results.records import Acceptance, Comparison, Run, SideResult, Summary
from harness.scenario.schema import BEFORE, LATEST, package_name
from harness.verdict.rules import Status
from harness.verdict.speed import Speed

# These say nothing of the bug, so they interrupt a verdict's run of nights without ending it.
UNTOLD = ("inconclusive", "skipped", "outdated", "not-installed")


@dataclass(frozen=True, slots=True, eq=False)
class Night:
    """One comparison in a series, whenever it ran."""

    id: str
    time: datetime
    place: Place
    swept: bool


@dataclass(frozen=True, slots=True)
class Timing:
    unit: str
    value: float
    low: float
    high: float
    params: str
    """Those of the control, where it is what was timed."""


@dataclass(frozen=True, slots=True)
class Point:
    """What one side did on one night."""

    night: Night
    state: str
    """The verdict, or for `before` whether it reproduced; or one of UNTOLD."""
    expected: str | None
    status: int
    follows_before: bool
    """Its verdict only repeats what went wrong with `before`."""
    intermittent: bool
    timing: Timing | None
    speed: Speed | None
    software: dict[str, str]
    """Packages, and in brackets whatever else can explain a change."""
    release: str
    failure: str
    """Enough to tell one way of failing from another, and no more."""
    had_the_bug: bool
    """Its release is known to have the bug, so a pass is no fix by upstream."""


@dataclass
class Series:
    id: str
    bug: str
    params: dict[str, Any]
    device: str
    hardware: str
    env: str
    own_fix: bool
    """Someone's `--fix` or `check`, which the catalog expects nothing of."""
    nights: list[Night] = field(default_factory=list)
    sides: dict[str, list[Point]] = field(default_factory=dict)

    @property
    def only_swept(self) -> bool:
        return all(night.swept for night in self.nights)

    def by_night(self) -> dict[Night, dict[str, Point]]:
        nights: dict[Night, dict[str, Point]] = {night: {} for night in self.nights}
        for side, points in self.sides.items():
            for point in points:
                nights[point.night][side] = point
        return nights


@dataclass
class History:
    series: list[Series] = field(default_factory=list)
    acceptances: list[Acceptance] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def load_history(results: Path, until: datetime | None = None) -> History:
    history, sorter = History(), _Sorter()
    waiting: defaultdict[str, list[Run]] = defaultdict(list)
    for record, place in read_records(results, history.damaged):
        if isinstance(record, Acceptance):
            history.acceptances.append(record)
        elif isinstance(record, Run):
            waiting[record.comparison].append(record)
        else:
            runs = waiting.pop(record.comparison, [])
            # In a bisection `before` is another release at each step.
            if not (record.command.startswith("repro bisect") or (until and record.time > until)):
                sorter.add(record, runs, place)
    history.acceptances.sort(key=lambda acceptance: acceptance.time)
    history.series = sorted(sorter.series.values(), key=lambda each: (each.bug, each.own_fix, each.hardware))
    for series in history.series:
        series.nights.sort(key=lambda night: night.time)
        for points in series.sides.values():
            points.sort(key=lambda point: point.night.time)
    _hold_to_upstreams_fixes(history.series)
    return history


def _hold_to_upstreams_fixes(all_series: Iterable[Series]) -> None:
    """`latest` may have the bug until upstream first fixes it. It may never fail in another way.

    What one runner learnt of a release holds on the others, whatever their hardware.
    """
    statuses = dict.fromkeys(("masked", "broken", "regressed"), Status.UNEXPECTED)
    statuses |= dict.fromkeys(("outdated", "not-installed"), Status.AS_EXPECTED)
    alike: defaultdict[str, list[tuple[list[Point], int]]] = defaultdict(list)
    for series in all_series:
        points = series.sides.get(LATEST, [])
        key = json.dumps([series.bug, series.params, series.device, series.env], sort_keys=True)
        alike[key] += [(points, index) for index in range(len(points))]
    for places in alike.values():
        held, buggy = dict(statuses), set[str]()
        for points, index in sorted(places, key=lambda place: place[0][place[1]].night.time):
            point = points[index]
            had_the_bug = point.had_the_bug or point.release in buggy
            points[index] = replace(
                point, status=held.get(point.state, point.status), had_the_bug=had_the_bug
            )
            if point.state == "fixed" and not had_the_bug:
                held["not-fixed"] = Status.UNEXPECTED
            elif point.state == "not-fixed" and point.release:
                buggy.add(point.release)


def state_of(side: SideResult) -> str:
    endings = [each for each in (side, side.control) if each and not each.reproduced]
    if side.outcome == "skipped":
        return "skipped"
    if side.outdated:
        return "outdated"
    if side.name == LATEST and side.outcome == "error" and side.log is None:
        return "not-installed"
    if side.verdict is None:
        if any(each.outcome in ("oom", "timeout", "error", "skipped") for each in endings):
            return "inconclusive"
        return "reproduced" if side.reproduced else "passes" if side.outcome == "pass" else "not-reproduced"
    if side.failed_gate:
        return "too-slow" if side.status == Status.UNEXPECTED else "inconclusive"
    return side.verdict


class _Sorter:
    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self._software: dict[object, dict[str, str]] = {}

    def add(self, comparison: Comparison, runs: Sequence[Run], place: Place) -> None:
        series = self._series_of(comparison)
        night = Night(comparison.comparison, comparison.time.astimezone(UTC), place, bool(comparison.cell))
        series.nights.append(night)
        before = comparison.sides[0]
        before_failed = before.status or state_of(before) in UNTOLD
        for side in comparison.sides:
            own = [run for run in runs if run.side == side.name]
            release = _release(own[0]) if own and side.name == LATEST else ""
            point = Point(
                night=night,
                state=state_of(side),
                expected=side.expected,
                status=side.status,
                follows_before=bool(before_failed)
                and side.verdict in ("inconclusive", "unaffected", "not-reproduced"),
                intermittent=0 < side.failures < side.runs,
                timing=_timing(side, own),
                speed=side.speed,
                software=self._software_of(own[0]) if own else {},
                release=release,
                failure=sys.intern("; ".join(map(_failure, filter(None, (side, side.control))))),
                had_the_bug=bool(release)
                and any(run.reproduced and _release(run) == release for run in runs),
            )
            series.sides.setdefault(side.name, []).append(point)

    def _series_of(self, comparison: Comparison) -> Series:
        words = comparison.command.split()
        own_fix = words[1:2] == ["check"] or "--fix" in words
        tried = [comparison.command, *(side.patches for side in comparison.sides)] * own_fix
        shared = (comparison.bug, comparison.params, comparison.device, comparison.hardware, comparison.env)
        key = json.dumps([*shared, tried], sort_keys=True)
        if key not in self.series:
            self.series[key] = Series(digest(key)[:12], *shared, own_fix)
        return self.series[key]

    def _software_of(self, run: Run) -> dict[str, str]:
        """Most nights share theirs with the last, so it is kept once."""
        key = (run.lock, run.python, run.driver, run.host.system, run.script, run.patches)
        if not run.packages:
            return {}
        if key not in self._software or not run.packages.items() <= self._software[key].items():
            others = {
                "[python]": run.python,
                "[driver]": run.driver,
                "[system]": run.host.system,
                "[script]": (run.script or "")[:8],
                "[patch]": " ".join(patch[:8] for patch in run.patches),
            }
            self._software[key] = run.packages | {name: text for name, text in others.items() if text}
        return self._software[key]


def _timing(side: SideResult, runs: Sequence[Run]) -> Timing | None:
    """On the control, if there is one. How fast a wrong side is does not matter."""
    rate = (side.control or side).throughput
    if not (
        rate
        and 0 < rate.value < math.inf
        and (side.name == BEFORE or side.verdict in ("fixed", "unaffected"))
    ):
        return None
    runs = [run for run in runs if run.control == bool(side.control)]
    timed = [run.throughput for run in runs if run.throughput]
    spread = timed[0].samples if len(timed) == 1 else [each.value for each in timed] or [rate.value]
    params = json.dumps(runs[0].params, sort_keys=True) if runs and side.control else ""
    return Timing(rate.unit, rate.value, min(spread), max(spread), sys.intern(params))


def _failure(ending: Summary) -> str:
    raised = [ending.error.type, *(at.function for at in ending.error.frames[-1:])] if ending.error else []
    return ", ".join([ending.outcome, *raised, *sorted(each.name for each in ending.checks if not each.ok)])


def _release(run: Run) -> str:
    names = map(package_name, run.config.get(LATEST, ()))
    return ", ".join(f"{name} {run.packages[name]}" for name in names if name in run.packages)
