"""A night: run the catalog, compare it with earlier nights, and say what needs a person."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from harness.bisecting.unasked import search_for_culprits, wants_search
from harness.dashboard.site import Site
from harness.files import replace_file
from harness.history.changes import find_changes
from harness.history.news import RECENT, News
from harness.launching import compare_all
from harness.model import BEFORE, Comparison, Nightly, Status
from harness.report import ci, night_files
from harness.report.webhook import Webhook
from harness.results.folder import ResultsFolder
from harness.results.reading import load_history
from harness.scenario.launcher import Local
from harness.selection import Selection
from harness.session import Session
from harness.verdict.rules import worst

_UNFINISHED = "The last night has not finished"


@dataclass(frozen=True)
class NightResult:
    comparisons: list[Comparison]
    news: News
    headline: str
    damaged: list[str]
    page: Path
    status: Status
    trouble: str | None
    folder: ResultsFolder


def post_news(night: NightResult, results: Path, webhook: Webhook) -> None:
    """Of the last week, so that what could not be posted on one night is posted on the next."""
    history, now = load_history(results), datetime.now(UTC)
    news = News.of(find_changes(history), now - RECENT)
    changes = webhook.untold(news, history.postings)
    if changes or night.trouble:
        for posting in webhook.post(night.trouble or news.headline, changes, now):
            night.folder.append(posting)


def run_night(
    selection: Selection,
    results: Path,
    out: Path,
    junit: Path,
    markdown: Path,
    show: Callable[[Comparison], None],
    search_seconds: float = 0,
) -> NightResult:
    # Whatever would be refused after an hour of runs is refused now.
    if results.exists():
        load_history(results)
    site = Site(out, results, also=[path.name for path in (junit, markdown) if path.parent == out])
    ci.mark_unfinished(junit, markdown, _UNFINISHED)
    started, comparisons, refused = datetime.now(UTC), [], selection.problems
    with Session.open(results) as session:
        # A night that dies must not leave the last one's all-clear behind.
        session.folder.append(Nightly(time=started, trouble=_UNFINISHED, refused=refused))
        site.write(so_far := load_history(results), find_changes(so_far))
        for comparison in compare_all(selection, session):
            comparisons.append(comparison)
            show(comparison)
    status, trouble = _trouble(comparisons, bool(refused))
    ended = Nightly(time=datetime.now(UTC), trouble=trouble, refused=refused)
    session.folder.append(ended)

    times = [started, ended.time, *(each.time for each in comparisons)]  # a worker's clock may differ
    ran = {each.comparison for each in comparisons}

    def report() -> NightResult:
        history = load_history(results, until=max(times))
        changes = find_changes(history)
        news = News.of(
            [each for each in changes if each.series.sides[each.side][-1].night.id in ran], min(times)
        )
        headline = trouble or news.headline
        problems = [*refused, *(f"Damaged: {each}" for each in history.damaged)]
        replace_file(junit, night_files.junit(comparisons, news, selection.refused).encode())
        replace_file(markdown, night_files.markdown(comparisons, news, headline, problems).encode())
        overall = worst([status, *(change.status for change in news.open)])
        page = site.write(history, changes)
        return NightResult(
            comparisons, news, headline, history.damaged, page, overall, trouble, session.folder
        )

    night = report()  # first, so that a runner that is stopped during a search has it
    if not (unexplained := list(filter(wants_search, night.news.open))):
        return night
    # On a cluster the nights ran on other machines than this one.
    search_for_culprits(unexplained, results, search_seconds if isinstance(selection.launcher, Local) else 0)
    times.append(datetime.now(UTC))
    return report()


def _trouble(comparisons: list[Comparison], any_refused: bool) -> tuple[Status, str | None]:
    """What is wrong with the night as a whole."""
    if any_refused:
        return Status.BAD_INPUT, "A bug's config cannot be read"
    if all(each.sides[BEFORE].outcome == "skipped" for each in comparisons):
        return Status.COULD_NOT_TELL, "Every bug was skipped"
    return Status.AS_EXPECTED, None
