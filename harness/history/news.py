"""Which changes are worth a reader's time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from harness.history.changes import Change

RECENT = timedelta(days=7)
STALE_AFTER = timedelta(hours=26)


@dataclass(frozen=True)
class News:
    """The changes that are worth a reader's time, most urgent first."""

    open: list[Change]
    flaky: list[Change]
    """They passed last time."""
    recent: list[Change]
    unjudged: list[Change]
    accepted: list[Change]
    abandoned: list[Change]
    """Open when their side last ran."""

    @classmethod
    def of(cls, changes: Sequence[Change], since: datetime) -> "News":
        """A side that has not run since then raises no alarm: someone may have tried it once."""
        news = cls([], [], [], [], [], [])
        for change in changes:
            if change.series.own_fix:
                continue
            if change.series.sides[change.side][-1].night.time < since:
                if change.is_open:
                    news.abandoned.append(change)
            elif change.is_open:
                news.open.append(change)
            elif change.can_be_accepted:
                (news.accepted if change.accepted else news.flaky).append(change)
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
        lists = {
            "Needs a person": self.open,
            "Flaky, and passed last time": self.flaky,
            "Also changed": self.recent,
            "Failed, and not run since": self.abandoned,
            "Not judged": self.unjudged,
            "Accepted": self.accepted,
        }
        return {title: changes for title, changes in lists.items() if changes}
