"""Keeping what is written in `repro shell` out of the environments that later runs use."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from harness import progress
from harness.environment.build import Environment
from harness.environment.cache import Cache
from harness.environment.requirements import installed_in
from harness.environment.tools import uv
from harness.execution.child.view import mount
from harness.execution.views import Overlay
from harness.report.wording import listed

Process = subprocess.Popen[bytes]


@contextmanager
def guarded_process(
    words: Sequence[str], variables: Mapping[str, str], environment: Environment, cache: Cache
) -> Iterator[Process]:
    """It sees the cache through an overlay. Where none can be mounted, what it changed is discarded."""
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as layers:
        overlay = Overlay(cache.entries_folder, Path(layers))
        overlay.reset()
        process, mounting = None, partial(mount, str(overlay.folder), layers, [])
        if os.environ.get("REPRO_OVERLAY") != "0":
            with suppress(subprocess.SubprocessError):
                process = subprocess.Popen(words, env=variables, preexec_fn=mounting)
        if process:
            yield process
            if written := [path.name for path in _marks([overlay.own / "written"])]:
                progress.say(f"changes to installed files ended with the shell: {listed(written, 3)}")
            return
    sites = [*filter(None, [environment.patched]), *environment.overlays, *environment.python.import_paths]
    used = [entry.path for entry in cache.entries() if any(entry.path in site.parents for site in sites)]
    earlier = _marks(used)
    try:
        yield subprocess.Popen(words, env=variables)
    finally:
        _discard_changed(earlier, _marks(used), sites, cache)


def _marks(folders: Iterable[Path]) -> dict[Path, tuple[int, int, int]]:
    """Each file's inode, size and time. Bytecode and the cache's own notes change in any run."""
    marks: dict[Path, tuple[int, int, int]] = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            if parent != str(folder) and not parent.endswith("__pycache__"):
                found = {path: path.lstat() for path in (Path(parent, name) for name in names)}
                marks |= {path: (at.st_ino, at.st_size, at.st_mtime_ns) for path, at in found.items()}
    return marks


def _discard_changed(
    earlier: Mapping[Path, tuple[int, int, int]],
    now: Mapping[Path, tuple[int, int, int]],
    sites: Sequence[Path],
    cache: Cache,
) -> None:
    changed = sorted(path for path in earlier.keys() | now.keys() if earlier.get(path) != now.get(path))
    if not changed:
        return
    # A file that was written in place is a hard link, shared with other environments and with uv's cache.
    in_place = {
        path for path in changed if path in earlier and path in now and earlier[path][0] == now[path][0]
    }
    inodes = {now[path][0] for path in in_place}
    owners = {
        name
        for site in sites
        for name, package in installed_in([site]).items()
        if any(site / file in in_place for file in package.files or ())
    }
    for entry in cache.entries():
        if inodes & entry.file_sizes().keys() or any(entry.path in path.parents for path in changed):
            cache.forget(entry)
    names = listed([path.name for path in changed], 3)
    progress.say(f"installed files were changed, so their environments will be built again: {names}")
    if owners:
        progress.say(f"removing {', '.join(sorted(owners))} from uv's cache, which shares those files")
        uv("cache", "clean", "--force", *sorted(owners))  # it would wait for a `uv run` that started us
