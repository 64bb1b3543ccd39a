"""`repro bisect`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import click

from harness.cli import options
from harness.report.documents import show_json


@click.command()
@click.argument("subject", metavar="SCRIPT|BUG")
@options.overrides
@click.option("--package", required=True, metavar="NAME", help="The package to bisect.")
@click.option("--bad", required=True, metavar="VERSION", help="A release that shows the bug.")
@click.option("--good", required=True, metavar="VERSION", help="One that passes, older or newer.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Bisect this checkout's commits.",
)
@options.script
@options.catalogs
@options.results
@options.as_json
def bisect(
    subject: str,
    words: Sequence[str],
    package: str,
    bad: str,
    good: str,
    repo: Path | None,
    requirements: Sequence[str],
    match: str | None,
    python: str | None,
    catalogs: Sequence[Path],
    results: Path,
    as_json: bool,
) -> int:
    """Find the release or commit that fixed a bug, or brought it."""
    from msgspec import structs

    from harness.bisecting.commits import bisect_commits
    from harness.bisecting.releases import bisect_releases
    from harness.bisecting.trials import Trials, WrongEnd
    from harness.cli.selection import bisect_scenario
    from harness.comparison import Workbench
    from harness.report.boundary import print_steps, sentence
    from harness.results.folder import ResultsFolder
    from harness.scenario.script import ScriptOptions
    from harness.scenario.sides import Side, laid_over

    given = ScriptOptions(subject, requirements, match, python)
    scenario = bisect_scenario(given, package, words, catalogs)
    ends = (
        "--package",
        package,
        "--bad",
        bad,
        "--good",
        good,
        *(("--repo", str(repo.absolute())) if repo else ()),
    )
    scenario = replace(scenario, command=(*scenario.command, *ends))
    before = scenario.sides[0]
    # A catalog bug's steps stay as near to its lock as they can; a script's resolve as of each step.
    start = laid_over(before) if before.lock_file else replace(before, install=())

    def release(version: str) -> Side:
        return replace(start, install=(f"{package}=={version}",))

    def commit(tree: Path, day: date) -> Side:
        return replace(
            start, source=tree, packages=structs.replace(start.packages, as_of=day + timedelta(days=1))
        )

    with closing(Workbench(ResultsFolder(results))) as bench:
        trials, boundary = Trials(scenario, bench), None
        try:
            if repo:
                boundary = bisect_commits(trials, repo.absolute(), bad, good, commit)
            else:
                boundary = bisect_releases(trials, package, bad, good, release)
            conclusion, status = sentence(package, boundary), 3 if boundary.untested else 0
        except WrongEnd as error:
            conclusion, status = str(error), 1 if error.step.outcome in ("pass", "crash", "wrong") else 3
    if as_json:
        found = structs.asdict(boundary) if boundary else {"bad": None, "good": None}
        show_json({"package": package, **found, "steps": trials.steps, "conclusion": conclusion})
    else:
        print_steps(trials.steps, conclusion, results / bench.folder.path.name)
    return status
