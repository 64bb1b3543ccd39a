"""`repro list` and `repro show`. They run and install nothing."""

from collections.abc import Sequence
from pathlib import Path

import click

from harness.cli import options
from harness.errors import InputError
from harness.report.documents import show_json
from harness.scenario.catalog import Catalog


@click.command("list")
@options.catalogs
@options.as_json
def list_bugs(catalogs: Sequence[Path], as_json: bool) -> int:
    """List the bugs in the catalog."""
    catalog = Catalog.including(catalogs)
    bugs, status = [], 0
    for bug_id in sorted(catalog.group("bug")):
        try:
            bugs.append({"id": bug_id, "title": str(catalog.bug(bug_id).document.get("title", ""))})
        except InputError as error:
            click.echo(f"repro: {error}", err=True)
            status = 2
    if as_json:
        show_json({"bugs": bugs})
    else:
        # Plain lines, because importing rich would double the time that this command takes.
        width = max(len(bug["id"]) for bug in bugs)
        click.echo("\n".join(f"{bug['id']:{width}}  {bug['title']}" for bug in bugs))
    return status


@click.command("show")
@options.bug_and_overrides
@options.catalogs
@options.as_json
def show_bug(words: Sequence[str], catalogs: Sequence[Path], as_json: bool) -> None:
    """Show a bug's resolved scenario, sides and stand-ins."""
    from harness.cli.selection import select_one
    from harness.report.scenario import describe, print_scenario

    scenario = select_one(words, catalogs)
    if as_json:
        show_json(describe(scenario))
    else:
        print_scenario(scenario)
