"""Which device a scenario runs on, and holding it against other invocations."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from harness import progress
from harness.execution.gpus import Gpu, Inventory
from harness.scenario.schema import Config


@dataclass(frozen=True)
class Placement:
    gpus: int = 0
    skip: str | None = None

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"


def place(config: Config, inventory: Inventory) -> Placement:
    found = len(inventory.gpus)
    if config.gpus and config.device == "cpu":
        return Placement(config.gpus, f"needs {_count(config.gpus)}, and device=cpu was given")
    if config.device == "cuda" and config.cpu_only:
        return Placement(1, f"device=cuda cannot be used: {config.cpu_only}")
    needed = max(config.gpus, int(config.device == "cuda"))
    if found < needed:
        who = "needs" if config.gpus else "device=cuda needs"
        return Placement(needed, f"{who} {_count(needed)}, found {found or f'none ({inventory.why_none})'}")
    return Placement(
        needed or int(found > 0 and config.device == "auto" and not config.cpu_only), config.skip
    )


def _count(gpus: int) -> str:
    return f"{gpus} GPU{'s' * (gpus != 1)}"


@contextmanager
def lease(count: int, inventory: Inventory) -> Iterator[tuple[Gpu, ...]]:
    """Hold `count` GPUs. A lease is a file lock, so it ends when its holder does."""
    with ExitStack() as held:
        gpus = _try_lease(count, inventory, held)
        if gpus is None:
            with progress.step(f"waiting for {_count(count)}"):
                while (gpus := _try_lease(count, inventory, held)) is None:
                    time.sleep(0.2)
        yield gpus


def _try_lease(count: int, inventory: Inventory, held: ExitStack) -> tuple[Gpu, ...] | None:
    taken: list[Gpu] = []
    for gpu in inventory.gpus:
        if len(taken) < count:
            with suppress(Timeout):
                held.enter_context(FileLock(_lease_folder() / gpu.uuid, mode=0o666).acquire(blocking=False))
                taken.append(gpu)
    if len(taken) == count:
        return tuple(taken)
    held.close()
    return None


def _lease_folder() -> Path:
    """One for the whole machine, whoever the user is and wherever their cache is."""
    folder = Path(os.environ.get("REPRO_LEASE_DIR") or "/tmp/mlrepro-leases")
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    return folder
