"""`repro env`: build, lock, list and prune environments."""

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.errors import SetupError
from harness.report.documents import show_json


@click.group()
def env() -> None:
    """Build, lock, list and prune environments."""


@env.command()
@options.bug_and_overrides
@options.every_bug
@options.sides
@options.catalogs
@options.as_json
def build(
    words: Sequence[str], every_bug: bool, sides: Sequence[str], catalogs: Sequence[Path], as_json: bool
) -> int:
    """Build a bug's environments without running it."""
    from harness.cli.selection import select
    from harness.environment.build import Builder
    from harness.environment.cache import Cache
    from harness.report.console import show, table

    selected = select(words, catalogs, every_bug, sides)
    built: list[dict[str, Any]] = []
    with closing(Cache()) as cache:
        builder = Builder(cache)
        for scenario in selected.scenarios:
            for side in scenario.sides:
                row: dict[str, Any] = {"bug": scenario.bug, "side": side.name, "python": None, "error": None}
                try:
                    ready = builder.build(scenario, side)
                    built.append(
                        row
                        | {
                            "python": str(ready.python.path),
                            "overlays": [str(path) for path in (ready.patched, *ready.overlays) if path],
                        }
                    )
                except SetupError as error:
                    built.append(row | {"error": str(error)})
    if as_json:
        show_json({"environments": built})
    else:
        show(table((), [(row["bug"], row["side"], row["error"] or row["python"]) for row in built]))
    return 2 if selected.refused else 3 if any(row["error"] for row in built) else 0


@env.command()
@options.bug_and_overrides
@options.every_bug
@options.catalogs
@options.as_json
def lock(words: Sequence[str], every_bug: bool, catalogs: Sequence[Path], as_json: bool) -> int:
    """Resolve a bug's packages and write its locks."""
    from harness import progress
    from harness.cli.selection import select
    from harness.environment.lock import write_locks

    selected = select(words, catalogs, every_bug)
    written: list[str] = []
    for scenario in selected.scenarios:
        with progress.step(f"resolving the packages of {scenario.bug}"):
            written += map(str, write_locks(scenario.sides))
    if as_json:
        show_json({"locks": written})
    else:
        click.echo("\n".join(written))
    return 2 if selected.refused else 0


@env.command("list")
@options.as_json
def list_environments(as_json: bool) -> None:
    """List the built environments."""
    from harness.environment.cache import Cache, disk_bytes
    from harness.report.console import show, table

    cache = Cache()
    entries = cache.entries()
    sizes = [disk_bytes(entry.path) for entry in entries]
    total = disk_bytes(*(entry.path for entry in entries))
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
