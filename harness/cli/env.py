"""`repro env`: build, lock, pack, list and prune environments."""

import re
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import progress
from harness.cli import options
from harness.errors import InputError, SetupError
from harness.model import RunRequest
from harness.report.documents import show_json
from harness.text import counted, printable

if TYPE_CHECKING:
    from harness.environment.archive import Manifest
    from harness.selection import Selection


@click.group()
def env() -> None:
    """Build, lock, pack, list and prune environments."""


def _select(request: RunRequest, used: set[str]) -> "Selection":
    from harness.model import SETTINGS
    from harness.selection import refuse_unused, select

    refuse_unused(request, {"launcher", *SETTINGS} - used)
    return select(request)


@env.command()
@options.bug_and_overrides
@options.every_bug
@options.sides
@options.catalogs
@options.as_json
def build(words: Sequence[str], as_json: bool, **asked: Any) -> int:
    """Build a bug's environments without running it."""
    from harness.environment.build import Builder
    from harness.environment.cache import Cache
    from harness.execution.gpus import discover
    from harness.execution.placement import place
    from harness.report.console import show, table

    selected = _select(options.run_request(words, **asked), used={"env", "python", "device"})
    inventory = discover()
    built: list[dict[str, Any]] = []
    with closing(Cache()) as cache:
        builder = Builder(cache)
        for scenario in selected.scenarios:
            for side in scenario.sides:
                config = scenario.config_of(side)
                if config.skip and not scenario.config.skip:
                    continue
                row: dict[str, Any] = {"bug": scenario.bug, "side": side.name, "python": None, "error": None}
                try:
                    ready = builder.build(config, side, place(config, inventory).device)
                    row["python"] = str(ready.python.path)
                    row["overlays"] = [str(path) for path in (ready.patched, *ready.overlays) if path]
                except SetupError as error:
                    row["error"] = str(error)
                built.append(row)
    if as_json:
        show_json({"environments": built})
    else:
        show(table((), [(row["bug"], row["side"], row["error"] or row["python"]) for row in built]))
    if selected.refused:
        return 2
    return 3 if any(row["error"] for row in built) else 0


@env.command()
@options.bug_and_overrides
@options.every_bug
@options.catalogs
@options.as_json
def lock(words: Sequence[str], as_json: bool, **asked: Any) -> int:
    """Resolve a bug's packages and write its locks."""
    from harness.environment.resolving import write_locks

    selected = _select(options.run_request(words, **asked), used={"env"})
    written: list[str] = []
    for scenario in selected.scenarios:
        with progress.step(f"resolving the packages of {scenario.bug}"):
            written += map(str, write_locks(scenario.sides))
    if as_json:
        show_json({"locks": written})
    else:
        click.echo("\n".join(written))
    return 2 if selected.refused else 0


@env.command()
@click.argument("words", nargs=-1, metavar="BUG... [KEY=VALUE]...")
@click.option("--out", type=options.PATH, required=True, metavar="FILE", help="Where to write the pack.")
@click.option(
    "--python",
    "pythons",
    multiple=True,
    metavar="VERSION",
    help="The other machine's, such as 3.12. Repeatable.",
)
@options.every_bug
@options.sides
@options.catalogs
@options.as_json
def pack(
    words: Sequence[str], out: Path, pythons: Sequence[str], every_bug: bool, as_json: bool, **asked: Any
) -> int:
    """Pack what bugs need to run on a machine without a network. With env=host, leave torch out."""
    from harness import packing
    from harness.environment.cache import Cache

    bugs, overrides = options.split_words(words)
    if every_bug == bool(bugs):
        raise InputError("name the bugs to pack, or give --all; `repro list` shows them")
    for version in pythons:
        if not re.fullmatch(r"3\.(9|[1-9][0-9])", version):
            raise InputError(f"--python: expected a version such as 3.12, got {version!r}")
    request = RunRequest(bugs=bugs, overrides=overrides, **asked)
    selected = _select(request, used={"env", "python", "remote_code"})
    with closing(Cache()) as cache:
        manifest = packing.pack(selected.scenarios, pythons, out, cache)
    _show_pack(manifest, f"packed into {out} ({out.stat().st_size / 1e6:,.0f} MB)", as_json)
    return 2 if selected.refused else 0


@env.command()
@click.argument("file", type=options.PATH)
@options.as_json
def unpack(file: Path, as_json: bool) -> None:
    """Put a pack into the cache, so that its bugs run without a network."""
    from harness.environment import archive
    from harness.environment.cache import Cache

    _show_pack(archive.unpack(file), f"unpacked into {Cache().root}", as_json)


def _show_pack(manifest: "Manifest", what_happened: str, as_json: bool) -> None:
    if as_json:
        show_json({"bugs": manifest.bugs, "holds": [entry.about for entry in manifest.entries]})
    else:
        files = counted(sum(len(entry.files) for entry in manifest.entries), "file")
        click.echo(printable(f"{files} for {', '.join(manifest.bugs)} {what_happened}"))


@env.command("list")
@options.as_json
def list_environments(as_json: bool) -> None:
    """List the built environments."""
    from harness.environment.cache import Cache
    from harness.report.console import show, table

    cache = Cache()
    entries = cache.entries()
    files = [entry.file_sizes() for entry in entries]
    sizes = [sum(each.values()) for each in files]
    total = sum({inode: size for each in files for inode, size in each.items()}.values())
    if as_json:
        listed = [
            {"path": str(entry.path), "about": entry.about, "last_used": entry.last_used, "bytes": size}
            for entry, size in zip(entries, sizes, strict=True)
        ]
        show_json({"environments": listed, "bytes": total})
        return
    rows = [
        (entry.path.name, f"{size / 1e6:,.0f} MB", f"{entry.last_used:%Y-%m-%d}", entry.about)
        for entry, size in zip(entries, sizes, strict=True)
    ]
    show(table(("key", "size", "last used", "holds"), rows))
    show(f"{len(entries)} in {cache.root}: {total / 1e6:,.0f} MB, counting shared files once")


@env.command()
@click.option("--days", type=click.IntRange(0, 36500), default=30, help="Unused for this long [30].")
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use now.")
@options.as_json
def prune(days: int, everything: bool, as_json: bool) -> None:
    """Remove old environments, and what killed builds left behind."""
    from harness.environment.cache import Cache

    removed = Cache().prune(datetime.now(UTC) - timedelta(days=0 if everything else days))
    if as_json:
        show_json({"removed": [{"path": str(entry.path), "about": entry.about} for entry in removed]})
    else:
        click.echo(
            f"removed {len(removed)}. The downloads stay in uv's own cache, which `uv cache clean` empties."
        )
