"""`repro run`."""

from typing import Annotated

from typer import Exit, Option

from harness.cli import options


def run(
    words: options.Selection = None,
    every_bug: options.All = False,
    sides: options.Sides = None,
    fixes: Annotated[
        list[str] | None,
        Option("--fix", metavar="PATCH", help="Judge your own fix, laid over `before`. Repeatable."),
    ] = None,
    results: options.Results = options.DEFAULT_RESULTS,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    catalogs: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Reproduce a bug and judge its fixes."""
    from harness.cli.selection import select
    from harness.cli.session import Outputs, run_and_report

    selected = select(words, catalogs, every_bug, sides, fixes)
    raise Exit(run_and_report(selected, Outputs(results, as_json, junit, markdown)))
