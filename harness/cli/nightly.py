"""`repro nightly`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from harness.cli import options
from harness.cli.history import name_damaged
from harness.report.documents import show_json

_UNFINISHED = "The last night has not finished"


@click.command()
@click.argument("words", nargs=-1, metavar="[BUG]... [KEY=VALUE]...")
@click.option("--no-latest", is_flag=True, help="Only the pinned sides, as on an offline runner.")
@options.site
@options.slowdown
@options.catalogs
@options.outputs
def nightly(
    words: Sequence[str],
    no_latest: bool,
    out: Path,
    slowdown: float | None,
    catalogs: Sequence[Path],
    results: Path,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
) -> int:
    """Run the catalog and the newest releases, and fail for what needs a person.

    Also writes the dashboard, by default with junit.xml and summary.md in it.
    """
    from harness.cli.selection import select_for_nightly
    from harness.cli.session import Outputs, Session, require_writable
    from harness.dashboard.site import Site
    from harness.files import replace_file
    from harness.history.changes import find_changes
    from harness.history.series import load_history
    from harness.report import news, night, terminal, timeline
    from harness.report.console import show
    from harness.results.records import Nightly
    from harness.verdict.rules import Status, worst

    selected = select_for_nightly([*words, *options.slowdown_override(slowdown)], catalogs, not no_latest)
    # Whatever would be refused after an hour of runs is refused now.
    if results.exists():
        load_history(results)
    junit, markdown = junit or out / "junit.xml", markdown or out / "summary.md"
    site = Site(out, results, also=[path.name for path in (junit, markdown) if path.parent == out])
    for path in (junit, markdown):
        require_writable(path)
    started, comparisons = datetime.now(UTC), []
    with Session(Outputs(results)) as session:
        # A night that dies must not leave the last one's all-clear behind.
        folder, refused = session.bench.folder, selected.problems
        folder.append(Nightly(time=started, trouble=_UNFINISHED, refused=refused))
        replace_file(junit, night.unfinished_junit(_UNFINISHED).encode())
        replace_file(markdown, f"## {_UNFINISHED}\n".encode())
        site.write(so_far := load_history(results), find_changes(so_far))
        for comparison in session.compare(selected):
            comparisons.append(comparison)
            if not as_json:
                terminal.print_comparison(comparison)

    status, trouble = Status.AS_EXPECTED, None
    if refused:
        status, trouble = Status.BAD_INPUT, "A bug's config cannot be read"
    elif all(each.sides[0].outcome == "skipped" for each in comparisons):
        status, trouble = Status.COULD_NOT_TELL, "Every bug was skipped"
    ended = Nightly(time=datetime.now(UTC), trouble=trouble, refused=refused)
    folder.append(ended)

    stored = load_history(results, until=max(ended.time, *(each.time for each in comparisons)))
    name_damaged(stored.damaged)
    changes, ran = find_changes(stored), {each.comparison for each in comparisons}
    ours = [change for change in changes if change.series.sides[change.side][-1].night.id in ran]
    tonight = news.News.of(ours, min(started, *(each.time for each in comparisons)))
    status, headline = (
        worst([status, *(change.status for change in tonight.open)]),
        trouble or tonight.headline,
    )

    problems = [*refused, *(f"Damaged: {each}" for each in stored.damaged)]
    replace_file(junit, night.junit(comparisons, tonight, selected.refused).encode())
    replace_file(markdown, night.markdown(comparisons, tonight, headline, problems).encode())
    page = site.write(stored, changes)
    if as_json:
        listed = [news.document(change) for section in tonight.sections.values() for change in section]
        show_json(
            {
                "comparisons": comparisons,
                "changes": listed,
                "refused": selected.refused,
                "damaged": stored.damaged,
            }
        )
    else:
        timeline.print_news(tonight)
        show(f"{headline}; see {page}")
    return status
