"""A change in the words that the terminal, the summary and the dashboard share."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from harness.history.changes import Change
from harness.history.series import Series
from harness.report import wording

RECENT = timedelta(days=7)


@dataclass(frozen=True)
class News:
    """The changes that are worth a reader's time, most urgent first."""

    open: list[Change]
    recent: list[Change]
    unjudged: list[Change]
    accepted: list[Change]
    abandoned: list[Change]
    """Open when their side last ran."""

    @classmethod
    def of(cls, changes: Sequence[Change], since: datetime) -> "News":
        """A side that has not run since then raises no alarm: someone may have tried it once."""
        news = cls([], [], [], [], [])
        for change in changes:
            if change.series.own_fix:
                continue
            if change.series.sides[change.side][-1].night.time < since:
                news.abandoned.extend([change] * change.is_open)
            elif change.is_open:
                news.open.append(change)
            elif change.status:
                news.accepted.append(change)
            elif change.kind == "untold":
                news.unjudged.append(change)
            elif change.noticed.night.time >= since:
                news.recent.append(change)
        return news

    @property
    def headline(self) -> str:
        count = len(self.open)
        return (
            f"{count} change{' needs' if count == 1 else 's need'} a person"
            if count
            else "Nothing needs a person"
        )

    @property
    def sections(self) -> dict[str, list[Change]]:
        titles = ("Needs a person", "Also changed", "Failed, and not run since", "Not judged", "Accepted")
        lists = (self.open, self.recent, self.abandoned, self.unjudged, self.accepted)
        return {title: changes for title, changes in zip(titles, lists, strict=True) if changes}


def where(series: Series) -> str:
    remarks = ["host packages"] * (series.env == "host") + ["own fix"] * series.own_fix
    return wording.printable(
        " · ".join(filter(None, [series.hardware, wording.pairs(series.params), *remarks]))
    )


def remarks(change: Change) -> dict[str, str]:
    """Why it changed, as far as the records tell, and what to do."""
    found = {}
    if change.kind != "throughput":
        sides = change.points[-1].night.place.comparison().sides
        side = next(each for each in sides if each.name == change.side)
        failures = (each for each in (side, side.control) if each and each.outcome != "pass")
        found["failure"] = next(map(wording.failure, failures), "")
    if change.baseline and change.baseline.software and change.points[0].software:
        # The packages that the headline names come first.
        packages = sorted(change.packages.items(), key=lambda item: f" {item[0]} " not in change.headline)
        changed = wording.package_changes(dict(packages)) or "no package, patch, script or driver changed"
        found[f"since {change.baseline.night.time:%Y-%m-%d}"] = changed
    if change.accepted:
        found[f"accepted {change.accepted.time:%Y-%m-%d}"] = change.accepted.note
    elif change.is_open:
        results = str(change.series.results)
        elsewhere = f" --results {shlex.quote(results)}" * (results != "results")
        found["if it is known"] = f'repro accept {change.id}{elsewhere} --note "why"'
    return {label: wording.printable(text) for label, text in found.items() if text}


def document(change: Change) -> dict[str, Any]:
    series = change.series
    return {
        "id": change.id,
        **{name: getattr(series, name) for name in ("bug", "params", "device", "hardware")},
        **{
            name: getattr(change, name) for name in ("side", "kind", "state", "headline", "since", "packages")
        },
        "comparison": change.points[0].night.id,
        "open": change.is_open,
        "accepted": change.accepted and {"note": change.accepted.note, "time": change.accepted.time},
    }
