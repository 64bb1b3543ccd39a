"""`repro list` and `repro show`. They run and install nothing."""

from typer import Exit

from harness import progress
from harness.cli import options
from harness.errors import InputError
from harness.report.console import show, show_json, table
from harness.scenario.catalog import Catalog


def list_bugs(catalogs: options.Catalogs = None, as_json: options.Json = False) -> None:
    """List the bugs in the catalog."""
    catalog = Catalog.including(catalogs or ())
    bugs, status = [], 0
    for bug_id in sorted(catalog.group("bug")):
        try:
            bugs.append({"id": bug_id, "title": str(catalog.bug(bug_id).document.get("title", ""))})
        except InputError as error:
            progress.say(f"repro: {error}")
            status = 2
    if as_json:
        show_json({"bugs": bugs})
    else:
        show(table((), [(bug["id"], bug["title"]) for bug in bugs]))
    raise Exit(status)


def show_bug(
    words: options.Selection = None, catalogs: options.Catalogs = None, as_json: options.Json = False
) -> None:
    """Show a bug's resolved scenario, sides and stand-ins."""
    from harness.cli.selection import select
    from harness.report.scenario import describe, print_scenario

    scenario = select(words, catalogs).scenarios[0]
    if as_json:
        show_json(describe(scenario))
    else:
        print_scenario(scenario)
