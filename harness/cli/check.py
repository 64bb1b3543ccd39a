"""`repro check`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.cli import options


@click.command()
@click.argument("script")
@options.overrides
@click.option(
    "--before",
    multiple=True,
    required=True,
    metavar="REQ",
    help="The release that shows the bug. Repeatable.",
)
@click.option(
    "--after", multiple=True, metavar="FIX", help=f"A side to judge: {options.FIX_FORMS}. Repeatable."
)
@options.script
@click.option("--save", metavar="ID", help="If the bug reproduces, add it to the catalog with its locks.")
@options.slowdown
@options.catalogs
@options.outputs
def check(
    script: str,
    words: Sequence[str],
    before: Sequence[str],
    after: Sequence[str],
    requirements: Sequence[str],
    match: str | None,
    python: str | None,
    save: str | None,
    slowdown: float | None,
    catalogs: Sequence[Path],
    **outputs: Any,
) -> int:
    """Run any script, pytest file or node id before and after a fix."""
    from harness.authoring.entry import Entry
    from harness.authoring.saving import require_savable, save_check
    from harness.cli.selection import select_script
    from harness.cli.session import Outputs, Session
    from harness.scenario.script import ScriptOptions

    given = ScriptOptions(script, requirements, match, python)
    bug, selected = select_script(
        given, before, after, [*words, *options.slowdown_override(slowdown)], catalogs
    )
    if save is None:
        with Session(Outputs(**outputs)) as session:
            return session.run(selected)

    entry, scenario = Entry.vacant(save, catalogs), next(selected.scenarios)
    require_savable(scenario)
    with Session(Outputs(**outputs)) as session:
        status = session.run(replace(selected, sweeps=[iter([scenario])]))
        (comparison,) = session.comparisons
        if comparison.sides[0].reproduced and all(
            each.verdict != "inconclusive" for each in comparison.sides
        ):
            save_check(entry, bug, scenario, comparison, session.bench.builder)
            again = shlex.join(["repro", "run", entry.id, *entry.catalog_option])
            click.echo(
                f"saved in {entry.folder}, expecting these same verdicts; run it with: {again}", err=True
            )
        else:
            click.echo("not saved: the bug must reproduce, and every side must get a verdict", err=True)
    return status
