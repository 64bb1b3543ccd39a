"""A change in the words that the terminal, the summary and the dashboard share."""

import shlex
from typing import Any

from harness.history.changes import Change
from harness.history.series import Series
from harness.report import wording
from harness.results.reading import comparison_at
from harness.text import printable


def where(series: Series) -> str:
    own_fix = "own fix" if series.own_fix else ""
    parts = (series.hardware, wording.pairs(series.params), wording.ENVS.get(series.env), own_fix)
    return printable(" · ".join(filter(None, parts)))


def remarks(change: Change) -> dict[str, str]:
    """Why it changed, as far as the records tell, and what to do."""
    found = {}
    if not change.is_shift:
        side = comparison_at(change.points[-1].night.location).sides[change.side]
        failures = (each.failure for each in (side, side.control) if each and each.outcome != "pass")
        found["failure"] = next(failures, "")
    if change.baseline and change.baseline.software and change.points[0].software:
        changed = wording.package_changes(change.packages) or "no package, patch, script or driver changed"
        found[f"since {change.baseline.night.time:%Y-%m-%d}"] = changed
    if change.search:
        found["culprit"] = change.search.found.conclusion
    if change.search and change.search.command:
        found["to search again"] = change.search.command
    if change.accepted:
        found[f"accepted {change.accepted.time:%Y-%m-%d}"] = change.accepted.note
    elif change.is_open:
        results = str(change.series.results)
        elsewhere = f" --results {shlex.quote(results)}" if results != "results" else ""
        found["if it is known"] = f'repro accept {change.id}{elsewhere} --note "why"'
    return {label: printable(text) for label, text in found.items() if text}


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
