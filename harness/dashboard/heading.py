"""The first page's heading. It is green only when all is known to be well."""

from dataclasses import dataclass
from typing import Literal

from harness.history.news import RECENT, STALE_AFTER, News
from harness.history.series import History
from harness.text import counted


@dataclass(frozen=True)
class Heading:
    tone: Literal["ok", "unsure", "bad"]
    text: str

    @property
    def sign(self) -> str:
        return {"ok": "✓", "unsure": "?", "bad": "✗"}[self.tone]


def heading(history: History, news: News | None) -> Heading | None:
    if history.last_nightly and history.last_nightly.trouble:
        return Heading("bad", history.last_nightly.trouble)
    if news is None:
        return None
    if news.open:
        return Heading("bad", news.headline)
    if absent := absentees(history):
        return Heading("unsure", f"{counted(len(absent), 'bug')} did not run last night")
    if news.abandoned:
        return Heading("unsure", f"{counted(len(news.abandoned), 'side')} failed and did not run again")
    if history.damaged:
        return Heading("unsure", "Some results cannot be read")
    return Heading("ok", news.headline)


def absentees(history: History) -> list[str]:
    """What a nightly ran within a week of the last one, but not within a day. Each with its device."""
    if not history.last_nightly:
        return []
    ages = [
        (f"{series.bug} on {series.device}", history.last_nightly.time - night.time)
        for series in history.series
        for night in series.nights
        if night.location.file in history.nightly_files
    ]
    present = {name for name, age in ages if age <= STALE_AFTER}
    return sorted({name for name, age in ages if age <= RECENT + STALE_AFTER} - present)
