"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
FIX_FORMS = "a patch, a requirement, a wheel, a git URL or a checkout"
PATH = click.Path(path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on standard output.")
catalogs = click.option(
    "--catalog",
    "catalogs",
    type=PATH,
    multiple=True,
    envvar="REPRO_CATALOG",
    metavar="DIR",
    help="Add the configs/ and repros/ in DIR.",
)
results = click.option(
    "--results", type=PATH, default="results", metavar="DIR", help="Where results are stored [results]."
)
bug_and_overrides = click.argument("words", nargs=-1, metavar="BUG [KEY=VALUE]...")
overrides = click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
every_bug = click.option("--all", "every_bug", is_flag=True, help="Every bug in the catalog.")
sides = click.option(
    "--side", "sides", multiple=True, metavar="NAME", help="Only this side, beside `before`. Repeatable."
)
slowdown = click.option(
    "--fail-on-slowdown",
    "slowdown",
    type=click.FloatRange(0, 100, max_open=True),
    metavar="PERCENT",
    help="Exit 1 if a side is slower than `before` by more than this.",
)
site = click.option(
    "--out", type=PATH, default="dashboard", metavar="DIR", help="Where to write the dashboard [dashboard]."
)
junit = click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML.")
markdown = click.option("--markdown", type=PATH, metavar="FILE", help="Write a Markdown summary.")


def slowdown_override(percent: float | None) -> list[str]:
    return [] if percent is None else [f"max_slowdown={percent:f}".rstrip("0").rstrip(".")]


def script(command: Command) -> Command:
    """The options that fill `ScriptOptions`."""
    requirements = click.option(
        "--with", "requirements", multiple=True, metavar="REQ", help="What else the script needs. Repeatable."
    )
    match = click.option(
        "--match", metavar="REGEX", help="A line of output that shows the bug [the way `before` fails]."
    )
    python = click.option("--python", metavar="VERSION", help="The Python to run on, such as 3.10.")
    return requirements(match(python(command)))


def outputs(command: Command) -> Command:
    """The options that fill `session.Outputs`."""
    return results(junit(markdown(as_json(command))))
