"""Writing the pages. Their size is bounded, however long the history is."""

import codecs
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.dashboard import explaining, grid
from harness.dashboard.charts import charts
from harness.dashboard.diffs import diffs
from harness.dashboard.grid import Row
from harness.dashboard.heading import absentees, heading
from harness.dashboard.sweeps import sweeps
from harness.errors import InputError
from harness.files import replace_file
from harness.history.changes import Change
from harness.history.news import RECENT, STALE_AFTER, News
from harness.history.series import History, Night, Series
from harness.model import Location
from harness.report import changes as change_words
from harness.report import divergence, hunks, wording
from harness.results.folder import RECORDS
from harness.results.reading import comparison_at, file_beside
from harness.text import counted, digest, printable

MAX_ROWS = 120
MAX_LISTED = 100
"""Of changes, checks or damaged files, in each list."""
MAX_PAST_CHANGES = 30
"""Of one bug. Each brings the page of its first night."""
MAX_SEARCHES = 5
NIGHTS_WITH_PAGES = 30

_FOLDERS = ("assets", "bugs", "nights", "logs")
_MARKER = ".mlrepro-dashboard"
_HASHES = re.compile(rb"\s*\\\n\s*--hash=\S+")


class Site:
    def __init__(self, out: Path, results: Path, also: Sequence[str] = ()) -> None:
        """`also` names the files that the caller will write beside the pages."""
        for folder in (out / name for name in _FOLDERS):
            if results.resolve().is_relative_to(folder.resolve()) or any(folder.rglob(RECORDS)):
                raise InputError(f"--out: the dashboard empties {folder}, where results lie; choose another")
        taken = [name for name in ("index.html", *_FOLDERS, *also) if (out / name).exists()]
        if taken and not (out / _MARKER).exists():
            raise InputError(f"--out: {out} is not a dashboard, and its {taken[0]} would be overwritten")
        replace_file(out / _MARKER, b"")
        self._out = out
        self._linked: dict[Night, Series] = {}
        self._templates = Environment(
            loader=PackageLoader("harness.dashboard"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        self._templates.globals.update(
            changed=change_words,
            divergence=divergence,
            explaining=explaining,
            grid=grid,
            hunks=hunks,
            wording=wording,
            comparison_at=comparison_at,
            counted=counted,
            diffs=diffs,
            link=self._link,
            has_page=lambda night: night in self._linked,
            lock=self._lock,
            log=self._log,
            slug=_slug,
            MAX_LISTED=MAX_LISTED,
            MAX_PAST_CHANGES=MAX_PAST_CHANGES,
            STALE_AFTER=STALE_AFTER,
        )

    def write(self, history: History, changes: Sequence[Change]) -> Path:
        for name in _FOLDERS:
            shutil.rmtree(self._out / name, ignore_errors=True)
            (self._out / name).mkdir()
        shutil.copytree(Path(__file__).with_name("assets"), self._out / "assets", dirs_exist_ok=True)
        by_series, by_bug = defaultdict(list), defaultdict(list)
        changes = [change for change in changes if not change.series.own_fix]
        for change in changes:
            by_series[change.series.id].append(change)
        for series in history.series:
            by_bug[series.bug].append(series)
        whole = [series for series in history.series if not series.only_swept]
        shown = {each.id for each in sorted(whole, key=lambda each: each.nights[-1].time)[-MAX_ROWS:]}
        rows = [Row.of(each, by_series[each.id], 3 * grid.COLUMNS) for each in whole if each.id in shown]
        rows.sort(key=lambda row: (row.series.own_fix, not row.needs_a_person, not row.troubles))
        self._linked = {mark.night: row.series for row in rows for mark in row.marks[-NIGHTS_WITH_PAGES:]}

        last = max((series.nights[-1].time for series in history.series), default=None)
        nightly, due = history.last_nightly, (datetime.now(UTC) - STALE_AFTER).date()
        days = {day for row in rows for day in row.by_day()}
        self._templates.globals.update(
            last=last,
            nightly=nightly,
            columns=grid.columns(days, history.nightly_days, due),
            labels=grid.labels(rows),
        )
        today = News.of(changes, last - RECENT) if last else None
        self._page(
            "index.html",
            "index.html",
            today=today,
            heading=heading(history, today),
            absent=absentees(history),
            timeouts=sum(row.timeouts_since(last - RECENT) for row in rows) if last else 0,
            rows=rows,
            bugs=list(by_bug),
            left_out=len(whole) - len(rows),
            damaged=history.damaged,
        )
        for bug, listed in by_bug.items():
            own = [row for row in rows if row.series.bug == bug]
            own.sort(key=lambda row: (not row.series.own_fix, row.marks[-1].night.time), reverse=True)
            newest = max((each.nights[-1] for each in listed), key=lambda night: night.time)
            self._page(
                f"bugs/{_slug(bug)}.html",
                "bug.html",
                newest=comparison_at(newest.location),
                changes=[change for change in changes if change.series.bug == bug],
                rows=[(row, list(charts(row.series, by_series[row.series.id]))) for row in own],
                searches=[each for each in reversed(history.searches) if each.bug == bug][:MAX_SEARCHES],
                sweeps=list(sweeps(listed)),
            )
        for series in history.series:
            self._nights(series, by_series[series.id])
        return self._out / "index.html"

    def _nights(self, series: Series, changes: Sequence[Change]) -> None:
        """Last, when it is known which are linked to."""
        nights = [night for night in series.nights if night in self._linked]
        for earlier, night, later in zip([None, *nights], nights, [*nights[1:], None], strict=False):
            self._page(
                f"nights/{_slug(night.id)}.html",
                "night.html",
                night=night,
                series=series,
                earlier=earlier,
                later=later,
                holding=[each for each in changes if each.holds_on(night)],
                ahead=[each for each in changes if each.baseline and each.baseline.night is night],
            )

    def _page(self, name: str, template: str, **shown: object) -> None:
        text = self._templates.get_template(template).render(root="../" * name.count("/"), **shown)
        (self._out / name).write_text(text, "utf-8")

    def _link(self, night: Night, series: Series, always: bool = False) -> str:
        """An old night has a page only if a change or a sweep points to it."""
        if always:
            self._linked[night] = series
        return f"nights/{_slug(night.id)}.html" if night in self._linked else f"bugs/{_slug(series.bug)}.html"

    def _log(self, location: Location, name: str | None) -> str | None:
        """Its copy in the site. Empty for an empty log, and None for one that is gone."""
        if (data := _read(location, name)) is None:
            return None
        copy = f"logs/{digest(str(location.file), str(name))}.txt" if data.strip() else ""
        if copy:  # the mark tells a browser that this is UTF-8 text, whatever the script printed
            (self._out / copy).write_bytes(codecs.BOM_UTF8 + data)
        return copy

    def _lock(self, location: Location, name: str) -> str | None:
        """Many nights share one. Its hashes would be most of the site."""
        copy = f"logs/{_slug(name)}.lock.txt"
        if not (self._out / copy).exists():
            if (data := _read(location, f"locks/{name}.txt")) is None:
                return None
            (self._out / copy).write_bytes(_HASHES.sub(b"", data))
        return copy


def _read(location: Location, name: str | None) -> bytes | None:
    try:
        return path.read_bytes() if name and (path := file_beside(location, name)) else None
    except OSError:
        return None


def _slug(name: str) -> str:
    return name if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,80}", name) else digest(name)
