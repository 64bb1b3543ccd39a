"""`repro run`, `repro check` and `repro bisect`."""

from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.words import TakesCommand, what_to_run
from harness.model import BisectRequest, CheckRequest
from harness.report.documents import show_json


@click.command()
@options.bug_and_overrides
@options.every_bug
@options.sides
@click.option(
    "--fix", "fixes", multiple=True, metavar="FIX", help=f"Judge your own fix: {options.FIX_FORMS}."
)
@click.option("--lock", metavar="FILE", help="Give `--side latest` the packages that it had on some night.")
@options.expect
@options.trace
@options.prove
@options.slowdown
@options.memory
@options.catalogs
@options.outputs
def run(
    words: tuple[str, ...],
    slowdown: tuple[str, ...],
    memory: tuple[str, ...],
    outputs: options.Outputs,
    **asked: Any,
) -> int:
    """Reproduce a bug and judge its fixes."""
    from harness.cli.output import Presenter
    from harness.selection import select
    from harness.session import Session

    selection = select(options.run_request((*words, *slowdown, *memory), **asked))
    presenter = Presenter(outputs)
    with Session.open(outputs.results) as session:
        return presenter.run(selection, session)


@click.command(cls=TakesCommand)
@click.argument("words", nargs=-1, metavar="[SCRIPT] [KEY=VALUE]... [-- COMMAND]")
@click.option(
    "--before",
    multiple=True,
    required=True,
    metavar="SIDE",
    help="What shows the bug: a requirement, a wheel, a git URL, a checkout or an ENVFILE. Repeatable.",
)
@click.option("--after", "fixes", multiple=True, metavar="FIX", help=f"A side to judge: {options.FIX_FORMS}.")
@options.expect
@options.script
@options.ailments
@options.trace
@options.prove
@click.option("--save", metavar="ID", help="If the bug reproduces, add it to the catalog with its locks.")
@options.slowdown
@options.memory
@options.catalogs
@options.outputs
def check(
    words: tuple[str, ...],
    slowdown: tuple[str, ...],
    memory: tuple[str, ...],
    save: str | None,
    outputs: options.Outputs,
    **asked: Any,
) -> int:
    """Run a command, script, shell file, pytest id or `generate` before and after a fix."""
    from harness.authoring.saving import entry_to_save, save_check
    from harness.cli.output import Presenter
    from harness.selection import select
    from harness.session import Session

    request = CheckRequest(**what_to_run([*words, *slowdown, *memory]), **asked)
    selection = select(request)
    entry = None if save is None else entry_to_save(save, request, selection.first)
    presenter = Presenter(outputs)
    with Session.open(outputs.results) as session:
        status = presenter.run(selection, session)
        if entry:
            click.echo(
                save_check(entry, request, selection.first, presenter.kept[0], session.builder), err=True
            )
    return status


@click.command(cls=TakesCommand)
@click.argument("words", nargs=-1, metavar="[SCRIPT|BUG] [KEY=VALUE]... [-- COMMAND]")
@click.option("--bad", required=True, metavar="END", help="A release, an ENVFILE or a date that has the bug.")
@click.option("--good", required=True, metavar="END", help="One that does not, older or newer.")
@click.option("--package", default="", metavar="NAME", help="The package whose releases the ends are.")
@click.option("--repo", type=click.Path(exists=True, file_okay=False), help="Search this checkout's commits.")
@click.option("--slower", type=float, metavar="PERCENT", help="Bad takes this much longer than good.")
@click.option("--memory", type=float, metavar="PERCENT", help="Bad has a peak this much higher than good.")
@click.option("--differs", is_flag=True, help="Bad gives another output than good.")
@click.option("--new-failure", is_flag=True, help="Bad fails as the bad end does, whatever the signature.")
@click.option("--as-latest", is_flag=True, help="Run the bug with the keys of its `on_latest`.")
@options.script
@options.catalogs
@options.results
@options.as_json
def bisect(words: tuple[str, ...], results: Path, as_json: bool, **asked: Any) -> int:
    """Find the package, release or commit that brought a bug, or fixed it."""
    from harness.bisecting.search import search
    from harness.report import console, terminal
    from harness.selection import select_one
    from harness.session import Session

    scenario = select_one(BisectRequest(**what_to_run(words), **asked))
    with Session.open(results) as session:
        found = search(scenario, session)
    if as_json:
        show_json(found)
    else:
        terminal.print_bisection(found)
        console.show(f"logs and records: {results / session.folder.path.name}")
    return found.status
