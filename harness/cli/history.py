"""`repro history` and `repro accept`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import click

from harness.cli import options
from harness.errors import InputError, unknown
from harness.report.documents import show_json
from harness.text import printable


@click.command()
@click.argument("bug", required=False)
@options.results
@options.as_json
def history(bug: str | None, results: Path, as_json: bool) -> None:
    """Show verdict changes, flaky scenarios, lasting shifts in throughput and memory, and searches."""
    from harness.history.changes import find_changes
    from harness.report import timeline
    from harness.report.changes import document
    from harness.results.reading import load_history

    stored = load_history(results)
    name_damaged(stored.damaged)
    if bug and bug not in (
        known := {each.bug for each in stored.series} | {each.bug for each in stored.searches}
    ):
        raise InputError(f"{results} holds no results of it: {unknown('bug', bug, known)}")
    stored.series = [series for series in stored.series if bug in (None, series.bug)]
    changes = find_changes(stored)
    searches = [each for each in stored.searches if bug in (None, each.bug)]
    if as_json:
        listed = [
            {
                **{name: getattr(series, name) for name in ("id", "bug", "params", "device", "hardware")},
                "nights": len(series.nights),
                "sides": {side: points[-1].state for side, points in series.sides.items()},
            }
            for series in stored.series
        ]
        documents = list(map(document, changes))
        show_json({"changes": documents, "series": listed, "searches": searches, "damaged": stored.damaged})
        return
    by_series = defaultdict(list)
    for change in changes:
        by_series[change.series.id].append(change)
    shown = [series for series in stored.series if series.id in by_series or not series.only_swept]
    for series in shown:
        timeline.print_series(series, by_series[series.id])
    if quiet := len(stored.series) - len(shown):
        click.echo(f"{quiet} cell(s) of sweeps did not change")
    for search in searches:
        if not search.change:  # a night's is shown with its change
            timeline.print_search(search)
    if not (stored.series or searches):
        click.echo(f"no results in {results} yet; `repro nightly` or `repro run` adds some")


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--note", required=True, help="Why the change is no cause for alarm.")
@options.results
def accept(ids: tuple[str, ...], note: str, results: Path) -> None:
    """Accept a known change, so that it stops failing the nightly."""
    from harness.history.changes import find_changes
    from harness.results.folder import ResultsFolder
    from harness.results.reading import load_history

    if not note.strip():
        raise InputError("--note is empty; say why the change is accepted")
    stored = load_history(results)
    name_damaged(stored.damaged)
    changes = {change.id: change for change in find_changes(stored)}
    for given in ids:
        if given.lower() not in changes:
            raise InputError(f"no change in {results} has the id {given!r}; `repro history` shows the ids")
        if not changes[given.lower()].can_be_accepted:
            raise InputError(
                f"the change {given} is over or never failed a night, so there is nothing to accept"
            )
    folder = ResultsFolder(results)
    for change in (changes[given.lower()] for given in ids):
        folder.append(change.acceptance(printable(note), datetime.now(UTC)))
        click.echo(printable(f"accepted: {change.series.bug} {change.side}: {change.headline}"))


def name_damaged(problems: Iterable[str]) -> None:
    for problem in problems:
        click.echo(f"repro: damaged: {printable(problem)}", err=True)
