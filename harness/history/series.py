"""Stored comparisons, sorted into series. A series never mixes hardware or parameters."""

import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness.history.quantities import MIB, PEAKS, THROUGHPUT, Quantity
from harness.model import (
    BEFORE,
    LATEST,
    SAYS_NOTHING,
    Acceptance,
    AnyRecord,
    BisectRequest,
    CheckRequest,
    Comparison,
    Growth,
    Location,
    Memory,
    Nightly,
    Outcome,
    Posting,
    Run,
    RunRequest,
    Search,
    SideResult,
    Speed,
    State,
    Status,
    Verdict,
    package_name,
)
from harness.text import digest
from harness.verdict.memory import peaks_of
from harness.verdict.summary import is_weighed_on_control

_CLOCKS_DIFFER_BY = timedelta(hours=1)


@dataclass(frozen=True, slots=True, eq=False)
class Night:
    """One comparison in a series, whenever it ran."""

    id: str
    time: datetime
    location: Location
    swept: bool


@dataclass(frozen=True, slots=True)
class Level:
    """Of a quantity on one night."""

    unit: str
    value: float
    low: float
    high: float
    work: tuple[object, ...]
    """Only levels of the same work, measured in the same way, can be compared."""

    @property
    def control(self) -> str:
        """The parameters of the control, if it was measured on that."""
        return str(self.work[0])


@dataclass(frozen=True, slots=True)
class Point:
    """What one side did on one night."""

    night: Night
    state: State
    """The side's, except that `latest` only `passes` on a release that is known to have the bug."""
    expected: Verdict | None
    status: int
    follows_before: bool
    """Its verdict only repeats what went wrong with `before`."""
    intermittent: bool
    levels: dict[Quantity, Level]
    speed: Speed | None
    memory: Memory | None
    growth: tuple[Growth, ...]
    software: dict[str, str]
    """Packages, and in brackets whatever else can explain a change."""
    release: str
    """Of `latest`: the names and versions of the packages that it follows."""
    under_test: tuple[str, ...]
    failure: str
    """Enough to tell one way of failing from another, and no more."""
    mishap: Outcome | None
    """The outcome that kept it from being judged."""
    tested: str
    """The names and versions of the packages under test."""
    lock: str | None
    control: str
    """The parameters of its control, as JSON."""


@dataclass
class Series:
    id: str
    bug: str
    params: dict[str, Any]
    device: str
    hardware: str
    env: str
    own_fix: bool
    """Someone's `--fix`, `--lock` or `check`, which the catalog expects nothing of."""
    results: Path
    """The folder that it was loaded from."""
    is_repeat: bool = False
    """Of an earlier night, with `--lock`."""
    nights: list[Night] = field(default_factory=list)
    sides: dict[str, list[Point]] = field(default_factory=dict)

    @property
    def only_swept(self) -> bool:
        return all(night.swept for night in self.nights)

    @cached_property
    def by_night(self) -> dict[Night, dict[str, Point]]:
        """Only once the history is built."""
        nights: dict[Night, dict[str, Point]] = {night: {} for night in self.nights}
        for side, points in self.sides.items():
            for point in points:
                nights[point.night][side] = point
        return nights


@dataclass
class History:
    series: list[Series] = field(default_factory=list)
    acceptances: list[Acceptance] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    postings: list[Posting] = field(default_factory=list)
    last_nightly: Nightly | None = None
    nightly_days: set[date] = field(default_factory=set)
    """In UTC."""
    nightly_files: set[Path] = field(default_factory=set)
    """The records that a nightly wrote."""


def build_history(
    records: Iterable[tuple[AnyRecord, Location]],
    results: Path,
    damaged: list[str],
    now: datetime,
    until: datetime | None,
) -> History:
    """Later records are left out, or those of a runner whose clock is ahead would hide tonight's."""
    history, builder = History(damaged=damaged), _SeriesBuilder(results)
    soon, ahead = now + _CLOCKS_DIFFER_BY, set[Path]()
    waiting: defaultdict[str, list[Run]] = defaultdict(list)
    for record, location in records:
        if isinstance(record, Acceptance):
            history.acceptances.append(record)
        elif isinstance(record, Posting):
            history.postings.append(record)
        elif record.time > (until or soon):
            if record.time > soon:
                ahead.add(location.file)
        elif isinstance(record, Nightly):
            history.last_nightly = max(record, history.last_nightly or record, key=lambda each: each.time)
            history.nightly_days.add(record.time.astimezone(UTC).date())
            history.nightly_files.add(location.file)
        elif isinstance(record, Search):
            history.searches.append(record)
        elif isinstance(record, Run):
            waiting[record.comparison].append(record)
        else:
            runs = waiting.pop(record.comparison, [])
            # In a bisection `before` is another release at each step.
            if not (record.is_step or isinstance(record.request, BisectRequest)):
                builder.add(record, runs, location)
    history.damaged += [f"{file}: left out what is dated in the future" for file in sorted(ahead)]
    history.acceptances.sort(key=lambda acceptance: acceptance.time)
    history.searches.sort(key=lambda search: search.time)
    history.series = sorted(builder.series.values(), key=lambda each: (each.bug, each.own_fix, each.hardware))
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
    statuses = dict.fromkeys((State.MASKED, State.BROKEN, State.REGRESSED), Status.UNEXPECTED)
    statuses |= dict.fromkeys((State.OUTDATED, State.NOT_INSTALLED), Status.AS_EXPECTED)
    alike: defaultdict[str, list[tuple[list[Point], int]]] = defaultdict(list)
    for series in all_series:
        points = series.sides.get(LATEST, [])
        trial = series.own_fix and series.id  # it teaches the nightly nothing
        key = json.dumps([series.bug, series.params, series.device, series.env, trial], sort_keys=True)
        alike[key] += [(points, index) for index in range(len(points))]
    for places in alike.values():
        held, buggy = dict(statuses), set[str]()
        for points, index in sorted(places, key=lambda place: place[0][place[1]].night.time):
            point = points[index]
            state = State.PASSES if point.state is State.FIXED and point.release in buggy else point.state
            points[index] = replace(point, state=state, status=held.get(state, point.status))
            if state is State.FIXED and point.release:
                held[State.NOT_FIXED] = Status.UNEXPECTED
            elif point.state is State.NOT_FIXED and point.release:
                buggy.add(point.release)


def _is_left_out(side: SideResult) -> bool:
    """By its config, and so on every night. A script that declines has a log."""
    return side.name == LATEST and side.outcome == "skipped" and side.log is None


class _SeriesBuilder:
    def __init__(self, results: Path) -> None:
        self._results = results
        self.series: dict[str, Series] = {}
        self._software: dict[object, dict[str, str]] = {}

    def add(self, comparison: Comparison, runs: Sequence[Run], location: Location) -> None:
        series = self._series_of(comparison)
        night = Night(comparison.comparison, comparison.time.astimezone(UTC), location, bool(comparison.cell))
        series.nights.append(night)
        before = comparison.sides[BEFORE]
        before_failed = before.status or not before.state.is_judged
        for side in comparison.sides.values():
            own = [run for run in runs if run.side == side.name]
            release = _release(own[0]) if own and side.name == LATEST else ""
            buggy = (run for run in runs if run.reproduced or (run.side == BEFORE and before.symptom))
            had_the_bug = release and any(_release(run) == release for run in buggy)
            endings = [each for each in (side, side.control) if each]
            point = Point(
                night=night,
                state=State.PASSES if side.state is State.FIXED and had_the_bug else side.state,
                expected=side.expected,
                status=Status.AS_EXPECTED if _is_left_out(side) else side.status,
                follows_before=bool(before_failed)
                and side.verdict in ("inconclusive", "unaffected", "not-reproduced"),
                intermittent=0 < side.failures < side.runs,
                levels=_levels(side, own, is_weighed_on_control(runs)),
                speed=side.speed,
                memory=side.memory,
                growth=side.growth,
                software=self._software_of(own[0]) if own else {},
                release=release,
                under_test=_followed(own[0]) if release else (),
                failure=sys.intern("; ".join(each.way_of_failing for each in endings)),
                mishap=next((each.outcome for each in endings if each.outcome in SAYS_NOTHING), None),
                tested=sys.intern(_tested(own[0], side)) if own else "",
                lock=own[0].lock if own else None,
                control=_work([run for run in own if run.control])[0],
            )
            series.sides.setdefault(side.name, []).append(point)

    def _series_of(self, comparison: Comparison) -> Series:
        request = comparison.request
        is_repeat = isinstance(request, RunRequest) and bool(request.lock)
        own_fix = isinstance(request, CheckRequest) or bool(request.fixes) or is_repeat
        tried = [comparison.command, *(side.patches for side in comparison.sides.values())] if own_fix else []
        shared = (comparison.bug, comparison.params, comparison.device, comparison.hardware, comparison.env)
        # A sweep's cell may have the bug's own parameters, but is not held to what they must give.
        key = json.dumps([*shared, tried, comparison.exploring], sort_keys=True)
        if key not in self.series:
            self.series[key] = Series(digest(key)[:12], *shared, own_fix, self._results, is_repeat)
        return self.series[key]

    def _software_of(self, run: Run) -> dict[str, str]:
        """Most nights share theirs with the last, so it is kept once."""
        key = (run.lock, run.python, run.driver, run.host.system, run.script, run.patches, run.checkouts)
        if not run.packages:
            return {}
        if key not in self._software or not run.packages.items() <= self._software[key].items():
            others = {
                "[python]": run.python,
                "[driver]": run.driver,
                "[system]": run.host.system,
                "[script]": (run.script or "")[:8],
                "[checkout]": " ".join(map(str, run.checkouts)),
                "[patch]": " ".join(patch[:8] for patch in run.patches),
            }
            self._software[key] = run.packages | {name: text for name, text in others.items() if text}
        return self._software[key]


def _levels(side: SideResult, runs: Sequence[Run], weighed_on_control: bool) -> dict[Quantity, Level]:
    """How fast or large a wrong side is does not matter."""
    if not (side.name == BEFORE or side.is_right):
        return {}
    levels = {}
    work: tuple[object, ...]
    if (rate := side.timed.throughput) and 0 < rate.value < math.inf:
        own = [run for run in runs if run.control == (side.timed is side.control)]
        timed = [run.throughput for run in own if run.throughput]
        spread = timed[0].samples if len(timed) == 1 else [rate.value, *(each.value for each in timed)]
        work = (*_work(own), rate.unit, timed[0].method if timed else "")
        levels[THROUGHPUT] = Level(rate.unit, rate.value, min(spread), max(spread), work)
    own = [run for run in runs if run.control == (weighed_on_control and bool(side.control))]
    for of, peak in side.peaks.items():
        peaks = [peak, *peaks_of(own, of)]
        # A fork does not count the pages of its libraries until it touches them.
        work = (*_work(own), bool(own and own[0].config.get("fork") and own[0].config.get("preload")))
        levels[PEAKS[of]] = Level("MiB", peak / MIB, min(peaks) / MIB, max(peaks) / MIB, work)
    return levels


def _work(runs: Sequence[Run]) -> tuple[str, tuple[str, ...]]:
    """The parameters of any control, and the sources of the checkpoints that the harness built."""
    params = json.dumps(runs[0].params, sort_keys=True) if runs and runs[0].control else ""
    return sys.intern(params), runs[0].models if runs else ()


def _tested(run: Run, side: SideResult) -> str:
    """Where the config names none, the first package in which the side differs from `before`."""
    asked = run.config.get("environment", {}).get("under_test", ())
    # Not package_name, which would raise on a damaged record.
    names = [canonicalize_name(re.split(r"[^\w.-]", each)[0]) for each in asked]
    followed = _followed(run) if side.name == LATEST else ()
    own = dict.fromkeys([*names, *followed] or list(side.changed_packages)[:1])
    return ", ".join(f"{name} {run.packages[name]}" for name in own if name in run.packages)


def _followed(run: Run) -> tuple[str, ...]:
    return tuple(name for name in map(package_name, run.config.get(LATEST) or ()) if name in run.packages)


def _release(run: Run) -> str:
    return ", ".join(f"{name} {run.packages[name]}" for name in _followed(run))
