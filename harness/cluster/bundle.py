"""A scenario with the files that it needs, for a worker that shares no disk with us."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from harness.environment.cache import Cache
from harness.errors import InputError
from harness.model import Scenario, Side
from harness.scenario.commands import named_paths
from harness.scenario.models import describing_files
from harness.text import digest

MAX_BYTES = 64 << 20

_PYTEST_FILES = ("conftest.py", "__init__.py", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


@dataclass(frozen=True)
class Bundle:
    scenario: Scenario
    files: dict[Path, bytes]
    model_sources: dict[str, Path]

    @classmethod
    def of(cls, scenario: Scenario, results: Path) -> "Bundle":
        """The script's folder, the shared modules and the locks.

        A script that finds no data, or a test without its conftest.py, may pass by checking nothing.
        """
        scripts = [scenario.script] if scenario.script else []
        folder = scenario.script.parent if scenario.script else scenario.folder
        above = (each / name for each in folder.parents for name in _PYTEST_FILES if scenario.config.pytest)
        shared = (path for root in scenario.import_paths for path in root.rglob("*.py"))
        locks = (
            each.lock_file for side in scenario.sides for each in (side, side.over) if each and each.lock_file
        )
        seen_by_shell = _files_for_shell(scenario, results) if scenario.config.uses_shell else ()
        beside = _files_in(folder, results)
        local = {each: scenario.folder / Path(each).expanduser() for each in scenario.config.shrunk.values()}
        sources = {source: path for source, path in local.items() if describing_files(path)}
        of_models = (path for source in sources.values() for path in describing_files(source))
        sizes, total = {}, 0
        for path in chain(scripts, beside, seen_by_shell, of_models, above, shared, locks):
            if path.is_file() and path not in sizes:
                sizes[path] = path.stat().st_size
                total += sizes[path]
            if total > MAX_BYTES:
                raise InputError(
                    f"{folder}: over {MAX_BYTES >> 20} MiB to send; give the script a folder of its own"
                    ", and name large data by a path that the workers have"
                )
        return cls(scenario, {path: path.read_bytes() for path in sorted(sizes)}, sources)

    def unpack(self, cache: Cache) -> Scenario:
        """The scenario, with its paths under a copy of the files."""
        key = digest("bundle", *(f"{path} {data.hex()}" for path, data in self.files.items()))
        root = cache.get(key, f"files of {self.scenario.bug}", lambda to: write_files(to, self.files.items()))

        def moved(path: Path) -> Path:
            return root / path.relative_to("/")

        def moved_side(side: Side) -> Side:
            lock_file = side.lock_file and moved(side.lock_file)
            return replace(side, lock_file=lock_file, over=side.over and moved_side(side.over))

        moved(self.scenario.folder).mkdir(parents=True, exist_ok=True)
        return replace(
            self.scenario,
            script=self.scenario.script and moved(self.scenario.script),
            folder=moved(self.scenario.folder),
            import_paths=tuple(map(moved, self.scenario.import_paths)),
            sides=tuple(map(moved_side, self.scenario.sides)),
            model_copies={source: moved(path) for source, path in self.model_sources.items()},
        )


def _files_for_shell(scenario: Scenario, results: Path) -> Iterator[Path]:
    """The whole folder. A hidden file goes too, if the command names it."""
    yield from _files_in(scenario.folder, results)
    yield from named_paths([scenario.code], scenario.folder)


def _files_in(folder: Path, results: Path) -> Iterator[Path]:
    """Hidden ones stay behind, as secrets and tools' caches lie there."""

    def wanted(parent: str, names: Iterable[str]) -> list[str]:
        visible = (name for name in names if not name.startswith((".", "__pycache__")))
        return [name for name in visible if Path(parent, name) != results]

    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = wanted(parent, folders)
        yield from (Path(parent, name) for name in wanted(parent, names))


def write_files(root: Path, files: Iterable[tuple[Path, bytes]]) -> None:
    for path, data in files:
        target = root / path.relative_to(path.anchor)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
        if data.startswith((b"#!", b"\x7fELF")):
            target.chmod(0o755)
