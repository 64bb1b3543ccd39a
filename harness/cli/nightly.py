"""`repro nightly`."""

from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.history import name_damaged
from harness.errors import SetupError
from harness.model import RunRequest, Status
from harness.report.documents import show_json


@click.command()
@click.argument("words", nargs=-1, metavar="[BUG]... [KEY=VALUE]...")
@click.option("--no-latest", is_flag=True, help="Only the pinned sides, as on an offline runner.")
@click.option(
    "--search-minutes",
    type=click.FloatRange(0, 1e4),
    default=20,
    metavar="N",
    help="The time for finding what broke or slowed `latest` [20].",
)
@click.option(
    "--webhook", envvar="REPRO_WEBHOOK", metavar="URL", help="Post each change there, once [$REPRO_WEBHOOK]."
)
@options.filters
@options.site
@options.slowdown
@options.memory
@options.catalogs
@options.outputs
def nightly(
    words: tuple[str, ...],
    no_latest: bool,
    search_minutes: float,
    webhook: str | None,
    out: Path,
    slowdown: tuple[str, ...],
    memory: tuple[str, ...],
    outputs: options.Outputs,
    **asked: Any,
) -> int:
    """Run the catalog and the newest releases, and fail for what needs a person.

    Also writes the dashboard, by default with junit.xml and summary.md in it.
    """
    from harness.nightly import post_news, run_night
    from harness.report import changes, console, terminal, timeline
    from harness.report.webhook import Webhook
    from harness.selection import select
    from harness.verdict.rules import worst

    hook = Webhook(webhook.strip()) if webhook else None
    bugs, overrides = options.split_words((*words, *slowdown, *memory))
    selection = select(RunRequest(bugs=bugs, overrides=overrides, latest=not no_latest, **asked))
    files = outputs.junit or out / "junit.xml", outputs.markdown or out / "summary.md"
    show = (lambda _: None) if outputs.as_json else terminal.print_comparison
    night = run_night(selection, outputs.results, out, *files, show, 60 * search_minutes)
    name_damaged(night.damaged)
    if outputs.as_json:
        listed = [changes.document(each) for section in night.news.sections.values() for each in section]
        problems = {"refused": selection.refused, "damaged": night.damaged}
        show_json({"comparisons": night.comparisons, "changes": listed, **problems})
    else:
        timeline.print_news(night.news)
        console.show(f"{night.headline}; see {night.page}")
    try:
        if hook:
            post_news(night, outputs.results, hook)
    except SetupError as error:
        click.echo(f"repro: {error}; the next night posts this news again", err=True)
        return worst([night.status, Status.COULD_NOT_TELL])
    return night.status
