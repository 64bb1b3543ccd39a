"""A change in the words that the terminal, the summary and the dashboard share."""

import shlex
from typing import Any

from msgspec import structs

from harness.history.changes import Change
from harness.history.series import Night, Point, Series
from harness.model import LATEST, RunRequest
from harness.report import wording
from harness.results.reading import comparison_at
from harness.text import printable


def where(series: Series) -> str:
    own_fix = "repeat" if series.is_repeat else "own fix" if series.own_fix else ""
    parts = (series.hardware, wording.pairs(series.params), wording.ENVS.get(series.env), own_fix)
    return printable(" · ".join(filter(None, parts)))


def remarks(change: Change) -> dict[str, str]:
    """Why it changed, as far as the records tell, and what to do."""
    found = {"failure": failure(change)}
    if change.kind == "flaky":
        days = [f"{point.night.time:%Y-%m-%d}" for point in reversed(change.failures)]
        found["failed on"] = wording.listed(days, 5)
    if change.baseline:
        found[f"since {change.baseline.night.time:%Y-%m-%d}"] = what_else_changed(change)
    if change.search:
        found["culprit"] = change.search.found.conclusion
    if change.is_open:
        found["repeat with"] = repeat_command(change.series, evidence(change).night, change.side)
    if change.search and change.search.command:
        found["to search again"] = change.search.command
    if change.accepted:
        found[f"accepted {change.accepted.time:%Y-%m-%d}"] = change.accepted.note
    elif change.can_be_accepted:
        found["if it is known"] = accept_command(change)
    return {label: printable(text) for label, text in found.items() if text}


def evidence(change: Change) -> Point:
    """The last night that shows it."""
    return (change.failures if change.kind == "flaky" and change.failures else change.points)[-1]


def failure(change: Change) -> str:
    if change.is_shift:
        return ""
    side = comparison_at(evidence(change).night.location).sides[change.side]
    return next((each.failure for each in (side, side.control) if each and each.outcome != "pass"), "")


def what_else_changed(change: Change, at_most: int | None = None) -> str:
    if not (change.baseline and change.baseline.software and change.points[0].software):
        return ""
    return wording.package_changes(change.packages, at_most) or "no package, patch, script or driver changed"


def accept_command(change: Change) -> str:
    results = str(change.series.results)
    elsewhere = f" --results {shlex.quote(results)}" if results != "results" else ""
    return f'repro accept {change.id}{elsewhere} --note "why"'


def repeat_command(series: Series, night: Night, side: str | None = None) -> str:
    """On that night's device, and with the packages that `latest` had. The other sides have their locks."""
    comparison, latest = comparison_at(night.location), series.by_night[night].get(LATEST)
    others = (each for each in comparison.request.overrides if not each.startswith("device="))
    request = structs.replace(comparison.request, overrides=(*others, f"device={comparison.device}"))
    if isinstance(request, RunRequest):
        if side in request.sides and not request.fixes:
            request = structs.replace(request, sides=(side,))
        if latest and latest.lock and LATEST in request.sides:
            lock = night.location.file.with_name("locks") / f"{latest.lock}.txt"
            request = structs.replace(request, lock=str(lock))
    return request.command


def document(change: Change) -> dict[str, Any]:
    series = change.series
    return {
        "id": change.id,
        **{name: getattr(series, name) for name in ("bug", "params", "device", "hardware")},
        **{
            name: getattr(change, name) for name in ("side", "kind", "state", "headline", "since", "packages")
        },
        "comparison": change.points[0].night.id,
        "search": change.search,
        "open": change.is_open,
        "accepted": change.accepted and {"note": change.accepted.note, "time": change.accepted.time},
    }
