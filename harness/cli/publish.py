"""`repro report` and `repro export`."""

import gc
from pathlib import Path
from typing import Literal

import click

from harness.cli import options
from harness.cli.history import name_damaged
from harness.errors import InputError


@click.command()
@options.site
@options.results
def report(out: Path, results: Path) -> None:
    """Write the dashboard, a static site."""
    from harness.dashboard.site import Site
    from harness.history.changes import find_changes
    from harness.history.series import History
    from harness.results.reading import load_history

    gc.disable()  # a long history is many objects and no garbage; looking took a tenth of the time
    # A newcomer has no results yet, and gets the page that says how to make some.
    stored = load_history(results) if results.exists() or results != Path("results") else History()
    name_damaged(stored.damaged)
    click.echo(Site(out, results).write(stored, find_changes(stored)))


@click.command()
@click.option("--format", "form", required=True, type=click.Choice(["csv", "parquet", "prometheus"], False))
@click.option("--out", required=True, type=options.PATH, metavar="FILE", help="The file to write, or -.")
@click.option(
    "--rows",
    type=click.Choice(["sides", "runs"]),
    default="sides",
    help="In CSV and Parquet: a row for each side of a comparison, or for each process [sides].",
)
@options.results
def export(form: str, out: Path, rows: Literal["sides", "runs"], results: Path) -> None:
    """Write results as CSV, Parquet or Prometheus text."""
    from harness.files import replace_file
    from harness.history.changes import find_changes
    from harness.report.export import csv, prometheus
    from harness.results.folder import RECORDS
    from harness.results.reading import load_history
    from harness.results.table import table

    if out.name == RECORDS:
        raise InputError(f"--out: {RECORDS} is the name of stored results; choose another")
    damaged: list[str] = []
    if form == "prometheus":
        stored = load_history(results)
        data, damaged = prometheus(stored, find_changes(stored)), stored.damaged
    else:
        frame = table(results, rows, damaged)
        data = csv(frame) if form == "csv" else frame.to_parquet(index=False)
    name_damaged(damaged)
    if out == Path("-"):
        click.echo(data, nl=False)
    else:
        replace_file(out, data)
