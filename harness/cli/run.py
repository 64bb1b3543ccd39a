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
    metavar="PATCH",
    help="Judge your own fix, laid over `before`. Repeatable.",
)
@options.catalogs
@options.outputs
def run(
    words: Sequence[str],
    every_bug: bool,
    sides: Sequence[str],
    fixes: Sequence[str],
    catalogs: Sequence[Path],
    **outputs: Any,
) -> int:
    """Reproduce a bug and judge its fixes."""
    from harness.cli.selection import select
    from harness.cli.session import Outputs, run_and_report

    return run_and_report(select(words, catalogs, every_bug, sides, fixes), Outputs(**outputs))
