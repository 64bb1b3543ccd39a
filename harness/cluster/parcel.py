"""A scenario with the files that it needs, for a worker that shares no disk with us."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.environment.cache import Cache
from harness.errors import InputError
from harness.files import digest
from harness.scenario.resolve import Scenario
from harness.scenario.sides import Side

MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class Parcel:
    scenario: Scenario
    files: dict[Path, bytes]

    @classmethod
    def of(cls, scenario: Scenario) -> "Parcel":
        """A bug's whole folder and the shared modules; of a lone script's folder, only the modules."""
        folder = scenario.script.parent
        own = folder.rglob("*") if folder.parent in scenario.import_paths else folder.glob("*.py")
        shared = (path for root in scenario.import_paths for path in root.rglob("*.py"))
        locks = (
            each.lock_file for side in scenario.sides for each in (side, side.over) if each and each.lock_file
        )
        paths = sorted(
            path
            for path in {scenario.script, *own, *shared, *locks}
            if path.is_file() and path.suffix != ".pyc"
        )
        if sum(path.stat().st_size for path in paths) > MAX_BYTES:
            raise InputError(f"{folder}: more than {MAX_BYTES >> 20} MiB to send to a worker")
        return cls(scenario, {path: path.read_bytes() for path in paths})

    def unpack(self, cache: Cache) -> Scenario:
        """The scenario, with its paths under a copy of the files."""
        key = digest("parcel", *(f"{path} {data.hex()}" for path, data in self.files.items()))
        root = cache.get(key, f"files of {self.scenario.bug}", lambda to: write_files(to, self.files.items()))

        def moved(path: Path) -> Path:
            return root / path.relative_to("/")

        def moved_side(side: Side) -> Side:
            lock_file = side.lock_file and moved(side.lock_file)
            return replace(side, lock_file=lock_file, over=side.over and moved_side(side.over))

        return replace(
            self.scenario,
            script=moved(self.scenario.script),
            import_paths=tuple(map(moved, self.scenario.import_paths)),
            sides=tuple(map(moved_side, self.scenario.sides)),
        )


def write_files(root: Path, files: Iterable[tuple[Path, bytes]]) -> None:
    for path, data in files:
        target = root / path.relative_to(path.anchor)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
