"""The searches that a night makes when `latest` has broken or slowed a bug."""

import json
import re
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness import progress
from harness.bisecting.search import search
from harness.errors import InputError, SetupError
from harness.history.changes import Change
from harness.history.quantities import THROUGHPUT
from harness.history.series import Point
from harness.history.shifts import Shift
from harness.model import BEFORE, LATEST, Bisection, BisectRequest, Comparison, Search, State, Status
from harness.results.folder import ResultsFolder
from harness.results.reading import comparison_at
from harness.selection import select_one
from harness.session import Session

_BROKEN = (State.NOT_FIXED, State.MASKED, State.BROKEN, State.REGRESSED, State.INCONCLUSIVE)
_WORSE = (*_BROKEN, State.TOO_SLOW, State.TOO_LARGE)
_PERCENT = 10
_NOT_FOR_A_SEARCH = re.compile(r"(max_slowdown|max_memory|timing_runs|timing_seconds)=")


def wants_search(change: Change) -> bool:
    """Once for each change, unless time ran out. Installs are kept, so the next night gets further."""
    is_worse = change.is_open and change.side == LATEST and (change.is_shift or change.what in _WORSE)
    has_new_packages = any(not name.startswith("[") for name in change.packages)
    return is_worse and has_new_packages and (change.search is None or change.search.found.is_cut_short)


def search_for_culprits(changes: Sequence[Change], results: Path, seconds: float) -> None:
    """Each gets an equal share of the time that is left. With none, only its command is stored."""
    end = time.monotonic() + seconds
    for done, change in enumerate(changes):
        share = (end - time.monotonic()) / (len(changes) - done)
        with Session.open(results) as session:
            timer = threading.Timer(share, session.closed.set)
            timer.daemon = True
            timer.start()
            try:
                _search(change, session, has_time=share > 0)
            finally:
                timer.cancel()


def _search(change: Change, session: Session, has_time: bool) -> None:
    command, why = "", "not searched, as there was no time"
    try:
        request = _request(change, session.folder)
        command = request.command
        if has_time:
            progress.say(f"searching for what changed {change.series.bug}")
            search(select_one(request), session, change.id)
            return
    except (InputError, SetupError) as error:
        why = f"the search failed: {error}"
    found = Bisection(
        package="", steps=(), conclusion=why, is_cut_short=not has_time, status=Status.COULD_NOT_TELL
    )
    session.folder.append(
        Search(bug=change.series.bug, time=datetime.now(UTC), command=command, change=change.id, found=found)
    )


def _request(change: Change, folder: ResultsFolder) -> BisectRequest:
    comparison = comparison_at(change.points[0].night.location)
    meaning, on_control = _meaning(change, comparison)
    scenario = select_one(comparison.request)
    config = scenario.config
    control = config.control if on_control and config.control else {}
    overrides = [each for each in comparison.request.overrides if not _NOT_FOR_A_SEARCH.match(each)]
    return BisectRequest(
        script=comparison.bug,
        overrides=(
            *(each for each in overrides if each.partition("=")[0] not in control),
            *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in control.items()),
        ),
        catalogs=comparison.request.catalogs,
        as_latest=scenario.on_latest is not None,
        **meaning,
        **(_releases(change) if config.host_python else _environments(change, folder)),
    )


def _environments(change: Change, folder: ResultsFolder) -> dict[str, Any]:
    assert change.baseline
    for name, point in (("good.txt", change.baseline), ("bad.txt", change.points[0])):
        folder.keep(name, _envfile(point))
    return {"good": str(folder.path / "good.txt"), "bad": str(folder.path / "bad.txt")}


def _releases(change: Change) -> dict[str, Any]:
    """A host's own packages cannot be put back, so one package under test is all that can be searched."""
    for name, (good, bad) in change.packages.items():
        if good and bad and name in change.points[0].under_test:
            return {"package": name, "good": good, "bad": bad}
    raise InputError("with env=host only a package under test can be searched, and none changed")


def _envfile(point: Point) -> str:
    pins = (f"{name}=={version}\n" for name, version in point.software.items() if not name.startswith("["))
    python = point.software.get("[python]")
    return (f"Python version: {python}\n" if python else "") + "".join(pins)


def _meaning(change: Change, comparison: Comparison) -> tuple[dict[str, Any], bool]:
    """What is bad about that night's side, and whether that showed on the control."""
    side = comparison.sides[LATEST]
    shift = change.what if isinstance(change.what, Shift) else None
    # Half of a shift, as the nights' levels are not exact.
    percent = (
        max(round(50 * (max(shift.old / shift.new, shift.new / shift.old) - 1)), 1) if shift else _PERCENT
    )
    if change.what is State.TOO_SLOW or (shift and shift.of is THROUGHPUT):
        return {"slower": min(percent, comparison.max_slowdown or percent)}, side.timed is side.control
    if change.what is State.TOO_LARGE or shift:
        is_on_control = bool(side.control) and comparison.sides[BEFORE].outcome != "pass"
        return {"memory": min(percent, comparison.max_memory or percent)}, is_on_control
    if side.symptom == "present":
        return {"slower" if comparison.signature and comparison.signature.slow else "memory": _PERCENT}, False
    if side.outcome != "pass" and not side.reproduced:
        return {"new_failure": True}, False
    if change.what is State.NOT_FIXED:
        return {}, False
    if side.control and side.control.outcome != "pass":
        return {"new_failure": True}, True
    return {"differs": True}, bool(side.control)
