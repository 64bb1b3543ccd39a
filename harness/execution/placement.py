"""Which devices a scenario runs on."""

import math
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from harness.execution.gpus import Inventory, is_busy
from harness.execution.leases import lease
from harness.model import Config, Gpu, Placement
from harness.text import counted


@dataclass(frozen=True)
class Devices:
    gpus: tuple[Gpu, ...] = ()
    cores: tuple[int, ...] = ()
    by_uuid: bool = False
    is_crowded: bool = False
    """Whether other jobs use the GPU, and all of the cores, at the same time."""

    @property
    def cuda_visible_devices(self) -> str:
        """Indices where they are certain, because some vLLM releases cannot read UUIDs."""
        return ",".join(gpu.uuid if self.by_uuid else str(gpu.index) for gpu in self.gpus)


def gpus_needed(config: Config, available: int) -> int:
    """What the bug cannot do without; else what it would use, if there is a GPU and the bug can use it."""
    optional = available > 0 and config.device == "auto" and not config.cpu_only
    return max(config.gpus, config.gpus_if_any) if config.device == "cuda" or optional else config.gpus


def place(config: Config, inventory: Inventory) -> Placement:
    found = len(inventory.gpus)
    # A faulty GPU counts, or the run would move to the CPU and pass there unnoticed.
    needed = gpus_needed(config, found + len(inventory.faults))
    if needed and config.device == "cpu":
        return Placement(needed, f"needs {counted(needed, 'GPU')}, and device=cpu was given")
    if config.device == "cuda" and config.cpu_only:
        return Placement(needed, f"device=cuda cannot be used: {config.cpu_only}")
    if needed and inventory.faults and not found:
        or_else = "" if config.gpus else "; give device=cpu to run without one"
        return Placement(needed, f"no GPU of this machine can be used ({inventory.why_none}){or_else}")
    if found < needed:
        if not config.gpus and config.device == "auto":
            return Placement(needed, f"uses {needed} GPUs, found {found}; give device=cpu to run without any")
        who = "needs" if config.gpus else "device=cuda needs"
        return Placement(
            needed, f"{who} {counted(needed, 'GPU')}, found {found or f'none ({inventory.why_none})'}"
        )
    return Placement(needed, config.skip, config.cores)


@contextmanager
def hold(placement: Placement, inventory: Inventory, max_wait: float) -> Iterator[Devices]:
    """The placement's GPUs or cores, with nothing else of ours on them."""
    if placement.gpus:
        gpus = {gpu.uuid: gpu for gpu in inventory.gpus}
        with lease(placement.gpus, list(gpus), "GPUs", lambda uuid: is_busy(gpus[uuid]), max_wait) as taken:
            yield Devices(gpus=tuple(gpus[uuid] for uuid in taken), by_uuid=inventory.has_gaps)
    else:
        with _cores(placement.cores, waits=True) as devices:
            yield devices


@contextmanager
def spare_cores(like: Devices, most: int) -> Iterator[list[Devices]]:
    """More sets of as many cores, as far as they are free now."""
    with ExitStack() as held:
        found = [held.enter_context(_cores(len(like.cores), waits=False)) for _ in range(most)]
        yield [each for each in found if each.cores]


@contextmanager
def _cores(count: int, waits: bool) -> Iterator[Devices]:
    allowed = list(os.sched_getaffinity(0))
    random.shuffle(allowed)  # to spread the load
    cores = {f"core-{core}": core for core in allowed}
    count = min(count, len(cores))
    with lease(count, list(cores), "cores", lambda _: False, math.inf, instead=lambda _: not waits) as taken:
        yield Devices(cores=tuple(sorted(cores[name] for name in taken)))
