"""`repro list` and `repro show`. They run and install nothing."""

from collections.abc import Sequence
from typing import Any

import click

from harness.cli import options
from harness.errors import InputError
from harness.model import RunRequest
from harness.report.documents import show_json
from harness.scenario.catalog import find_catalog
from harness.scenario.traits import matching


@click.command("list")
@options.filters
@options.catalogs
@options.as_json
def list_bugs(catalogs: Sequence[str], as_json: bool, **filters: Any) -> int:
    """List the bugs in the catalog."""
    catalog = find_catalog(catalogs)
    bugs, status = [], 0
    for bug_id in matching(catalog, RunRequest(**filters)):
        try:
            bugs.append({"id": bug_id, "title": str(catalog.bug(bug_id).document.get("title", ""))})
        except InputError as error:
            click.echo(f"repro: {error}", err=True)
            status = 2
    if as_json:
        show_json({"bugs": bugs})
    else:
        # Plain lines, because importing rich would double the time that this command takes.
        width = max(len(bug["id"]) for bug in bugs) if bugs else 0
        click.echo("\n".join(f"{bug['id']:{width}}  {bug['title']}" for bug in bugs))
    return status


@click.command("show")
@options.bug_and_overrides
@options.catalogs
@options.as_json
def show_bug(words: Sequence[str], catalogs: tuple[str, ...], as_json: bool) -> None:
    """Show a bug's resolved scenario, sides and stand-ins."""
    from harness.execution.gpus import discover
    from harness.execution.placement import place
    from harness.report.scenario import describe, print_scenario
    from harness.selection import select_one

    scenario = select_one(options.run_request(words, catalogs=catalogs))
    shown = describe(scenario, place(scenario.config, discover()))
    if as_json:
        show_json(shown)
    else:
        print_scenario(shown)
