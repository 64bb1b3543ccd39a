"""Options that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from os.path import expanduser
from pathlib import Path
from typing import Any, get_args

import click

from harness.errors import InputError
from harness.model import Ailment, RunRequest, SymptomKind, Verdict, flag_of


class _Path(click.Path):
    """A shell leaves the `~` of `--results=~/results` as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(expanduser(value), param, ctx)  # noqa: PTH111 (pathlib's may raise)


Command = Callable[..., Any]
FIX_FORMS = "a patch, a requirement, a wheel, a git URL, a checkout or an ENVFILE. Repeatable"
PATH = _Path(path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on standard output.")
catalogs = click.option(
    "--catalog",
    "catalogs",
    multiple=True,
    metavar="DIR",
    help="Add the configs/ and repros/ in DIR [$REPRO_CATALOG].",
)
builtin = click.option(
    "--no-builtin", "builtin", flag_value=False, default=True, help="Only the bugs of your own catalogs."
)
expect = click.option(
    "--expect",
    type=click.Choice(get_args(Verdict), case_sensitive=False),
    metavar="VERDICT",
    help="What each fix should be [fixed]. `unaffected` asks whether an upgrade is safe.",
)
results = click.option(
    "--results", type=PATH, default="results", metavar="DIR", help="Where results are stored [results]."
)
bug_and_overrides = click.argument("words", nargs=-1, metavar="BUG [KEY=VALUE]...")
sides = click.option(
    "--side", "sides", multiple=True, metavar="NAME", help="Only this side, beside `before`. Repeatable."
)
slowdown = click.option(
    "--fail-on-slowdown",
    "slowdown",
    type=click.FloatRange(0, 100, max_open=True),
    callback=lambda _, __, percent: () if percent is None else (f"max_slowdown={percent:g}",),
    metavar="PERCENT",
    help="Exit 1 if a side is slower than `before` by more than this.",
)
memory = click.option(
    "--fail-on-memory",
    "memory",
    type=click.FloatRange(0, 1e6),
    callback=lambda _, __, percent: () if percent is None else (f"max_memory={percent:g}",),
    metavar="PERCENT",
    help="Exit 1 if a side's peak memory is above that of `before` by more than this.",
)
trace = click.option(
    "--trace", is_flag=True, help="Name the first torch module whose output differs between sides."
)
prove = click.option(
    "--prove", is_flag=True, help="Take each hunk of a patch out in turn, and say which the checks need."
)
site = click.option(
    "--out", type=PATH, default="dashboard", metavar="DIR", help="Where to write the dashboard [dashboard]."
)


@dataclass(frozen=True)
class Outputs:
    results: Path
    as_json: bool
    junit: Path | None
    markdown: Path | None


def filters(command: Command) -> Command:
    """The options that narrow the catalog."""
    package = click.option(
        "--package",
        "packages",
        multiple=True,
        metavar="NAME",
        help="Only the bugs of this package. Repeatable.",
    )
    backend = click.option(
        "--backend",
        "backends",
        multiple=True,
        type=str.lower,
        metavar="NAME",
        help="Only the bugs on this backend. Repeatable.",
    )
    symptom = click.option(
        "--symptom",
        "symptoms",
        multiple=True,
        type=click.Choice(get_args(SymptomKind), case_sensitive=False),
        help="Only the bugs that show in this way. Repeatable.",
    )
    return package(backend(symptom(builtin(command))))


def every_bug(command: Command) -> Command:
    return click.option("--all", "every_bug", is_flag=True, help="Every bug in the catalog.")(
        filters(command)
    )


def script(command: Command) -> Command:
    """The options that fill a `ScriptRequest`."""
    requirements = click.option(
        "--with", "requirements", multiple=True, metavar="REQ", help="What else the script needs. Repeatable."
    )
    match = click.option(
        "--match", metavar="REGEX", help="A line of output that shows the bug [the way `before` fails]."
    )
    python = click.option("--python", metavar="VERSION", help="The Python to run on, such as 3.10.")
    serve = click.option(
        "--serve", metavar="COMMAND", help="Start this server first, and wait for /health. Both get $PORT."
    )
    hang = click.option("--hang", is_flag=True, help="A hang is the bug. Give timeout=SECONDS too.")
    keep = click.option(
        "--keep", multiple=True, metavar="PATTERN", help="Store these files that the job writes. Repeatable."
    )
    compare = click.option(
        "--compare",
        multiple=True,
        metavar="stdout|FILE",
        help="Compare this output between sides. Repeatable.",
    )
    control = click.option(
        "--control", multiple=True, metavar="KEY=VALUE", help="An override under which `before` is right."
    )
    shrink = click.option(
        "--shrink",
        multiple=True,
        metavar="ID[=SOURCE]",
        help="This model resolves to a small checkpoint of its architecture. Repeatable.",
    )
    for option in (shrink, control, compare, keep, hang, serve, python, match, requirements):
        command = option(command)
    return command


def ailments(command: Command) -> Command:
    """The signatures of performance bugs."""
    helps: dict[Ailment, str] = {
        "high_memory": "A high peak of memory is the bug: a fix must use less.",
        "slow": "Slowness is the bug: a fix must be faster.",
        "leak": "A leak in the workload of probe.measure is the bug.",
    }
    for ailment, text in helps.items():
        command = click.option(flag_of(ailment), is_flag=True, help=text)(command)
    return command


def outputs(command: Command) -> Command:
    """The options that fill `Outputs`, which the command takes as `outputs`."""

    @wraps(command)
    def gathered(results: Path, as_json: bool, junit: Path | None, markdown: Path | None, **rest: Any) -> Any:
        if junit or markdown:
            from harness.report.ci import mark_unfinished

            mark_unfinished(junit, markdown, "The run has not finished")
        return command(outputs=Outputs(results, as_json, junit, markdown), **rest)

    junit = click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML.")
    markdown = click.option("--markdown", type=PATH, metavar="FILE", help="Write a Markdown summary.")
    return results(junit(markdown(as_json(gathered))))


def split_words(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The bugs, and the overrides."""
    return tuple(word for word in words if "=" not in word), tuple(word for word in words if "=" in word)


def run_request(words: Sequence[str], every_bug: bool = False, **asked: Any) -> RunRequest:
    """For a command that takes one bug, or `--all`."""
    bugs, overrides = split_words(words)
    if every_bug and (bugs or asked.get("fixes")):
        raise InputError("--all takes neither a bug's name nor --fix")
    if bugs[1:]:
        raise InputError(f"{bugs[1]!r} is not of the form key=value; name one bug, or give --all")
    if not (every_bug or bugs):
        raise InputError("name a bug; `repro list` shows them")
    return RunRequest(bugs=bugs, overrides=overrides, **asked)
