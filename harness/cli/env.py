"""`repro env`: build, lock, list and prune environments."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from typer import Exit, Option, Typer

from harness import progress
from harness.cli import options
from harness.errors import SetupError
from harness.report.console import show, show_json, table

app = Typer(help="Build, lock, list and prune environments.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def build(
    words: options.Selection = None,
    every_bug: options.All = False,
    sides: options.Sides = None,
    catalogs: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Build a bug's environments without running it."""
    from harness.cli.selection import select
    from harness.environment.build import Builder
    from harness.environment.cache import Cache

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
                        row | {"python": str(ready.python.path), "overlays": [*map(str, ready.overlays)]}
                    )
                except SetupError as error:
                    built.append(row | {"error": str(error)})
    if as_json:
        show_json({"environments": built})
    else:
        show(table((), [(row["bug"], row["side"], row["error"] or row["python"]) for row in built]))
    raise Exit(2 if selected.refused else 3 if any(row["error"] for row in built) else 0)


@app.command()
def lock(
    words: options.Selection = None,
    every_bug: options.All = False,
    catalogs: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Resolve a bug's packages and write its locks."""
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
        show("\n".join(written))
    raise Exit(2 if selected.refused else 0)


@app.command("list")
def list_environments(as_json: options.Json = False) -> None:
    """List the built environments."""
    from harness.environment.cache import Cache, disk_bytes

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


@app.command()
def prune(
    days: Annotated[int, Option(min=0, max=36500, help="Remove what has not been used for this long.")] = 30,
    everything: Annotated[bool, Option("--all", help="Remove all that is not in use now.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove old environments, and what killed builds left behind."""
    from harness.environment.cache import Cache

    removed = Cache().prune(datetime.now(UTC) - timedelta(days=0 if everything else days))
    if as_json:
        show_json({"removed": [{"path": str(entry.path), "about": entry.about} for entry in removed]})
    else:
        show(f"removed {len(removed)}. The downloads stay in uv's own cache, which `uv cache clean` empties.")
