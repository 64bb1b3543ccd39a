"""`repro run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harness.cli import options


@click.command()
@options.bug_and_overrides
@options.every_bug
@options.sides
@click.option(
    "--fix",
    "fixes",
    multiple=True,
    metavar="FIX",
    help=f"Judge your own fix: {options.FIX_FORMS}. Repeatable.",
)
@options.slowdown
@options.catalogs
@options.outputs
def run(
    words: Sequence[str],
    every_bug: bool,
    sides: Sequence[str],
    fixes: Sequence[str],
    slowdown: float | None,
    catalogs: Sequence[Path],
    **outputs: Any,
) -> int:
    """Reproduce a bug and judge its fixes."""
    from harness.cli.selection import select
    from harness.cli.session import Outputs, Session

    selected = select([*words, *options.slowdown_override(slowdown)], catalogs, every_bug, sides, fixes)
    with Session(Outputs(**outputs)) as session:
        return session.run(selected)
