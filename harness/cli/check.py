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
    catalogs: Sequence[Path],
    **outputs: Any,
) -> int:
    """Run any script, pytest file or node id before and after a fix."""
    from harness import progress
    from harness.authoring.entry import Entry
    from harness.authoring.saving import require_savable, save_check
    from harness.cli.selection import Selected, script_scenario
    from harness.cli.session import Outputs, Session
    from harness.scenario.script import ScriptOptions
    from harness.scenario.sides import check_sides

    given = ScriptOptions(script, requirements, match, python)
    bug, scenario = script_scenario(given, before, words, catalogs)
    command = (
        "repro",
        "check",
        *given.arguments,
        *words,
        *(word for each in before for word in ("--before", each)),
    )
    scenario = replace(scenario, sides=check_sides(scenario.sides[0], after), command=command)
    entry = Entry.vacant(save, catalogs) if save is not None else None
    if entry:
        require_savable(scenario)
    with Session(Outputs(**outputs)) as session:
        status = session.run(Selected([scenario]))
        (comparison,) = session.comparisons
        if (
            entry
            and comparison.sides[0].reproduced
            and all(each.verdict != "inconclusive" for each in comparison.sides)
        ):
            save_check(entry, bug, scenario, comparison, session.bench.builder)
            again = shlex.join(["repro", "run", entry.id, *entry.catalog_option])
            progress.say(f"saved in {entry.folder}; run it with: {again}")
        elif entry:
            progress.say("not saved: the bug must reproduce, and every side must get a verdict")
    return status
