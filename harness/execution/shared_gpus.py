"""Several comparisons of one invocation on one GPU. They hold one lease, and each run waits for room."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from harness.execution.gpus import Inventory, is_busy
from harness.execution.leases import lease
from harness.execution.placement import Devices
from harness.model import Gpu

_ROOM = 0.8  # of the memory
_SITTINGS = 4


class SharedGpu:
    def __init__(self, gpu: Gpu, by_uuid: bool, held: ExitStack) -> None:
        self.devices = Devices((gpu,), by_uuid=by_uuid)
        self.held = held
        self.members = self.members_ever = 1
        self._gpu = gpu
        self._waiting: deque[object] = deque()
        self._running: dict[object, float] = {}
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, bytes_needed: Callable[[], float]) -> Iterator[bool]:
        """Wait for room, in the order of arrival. Yields whether the run has the GPU to itself.

        The need is asked anew while it waits, as the runs that end meanwhile teach it.
        """
        me, room = object(), _ROOM * self._gpu.memory_bytes
        with self._changed:
            self._waiting.append(me)
            try:
                while True:
                    needed = bytes_needed()
                    fits = not self._running or sum(self._running.values()) + needed <= room
                    if fits and self._waiting[0] is me:
                        break
                    self._changed.wait()
            finally:
                self._waiting.remove(me)
                self._changed.notify_all()
            self._running[me] = needed
        try:
            yield needed > room
        finally:
            with self._changed:
                del self._running[me]
                self._changed.notify_all()

    def has_a_seat(self, seats: int) -> bool:
        """Other people's work shows only while none of ours is there, so now and then it must be let go."""
        if self.members >= seats or self.members_ever >= _SITTINGS * seats:
            return False
        with self._changed:
            return bool(self._running) or not is_busy(self._gpu)


class SharedGpus:
    def __init__(self) -> None:
        self._held: dict[str, SharedGpu] = {}
        self._lock = threading.Lock()

    @contextmanager
    def join(self, inventory: Inventory, seats: int, max_wait: float) -> Iterator[SharedGpu]:
        """A free GPU, or else a seat on one of ours that nobody has been waiting for."""
        gpus, joined = {gpu.uuid: gpu for gpu in inventory.gpus}, list[str]()

        def take_a_seat(reserved: set[str]) -> bool:
            with self._lock:
                for uuid, shared in sorted(self._held.items(), key=lambda each: each[1].members):
                    if uuid not in reserved and shared.has_a_seat(seats):
                        shared.members += 1
                        shared.members_ever += 1
                        joined.append(uuid)
                        return True
            return False

        held = ExitStack()
        leased = lease(1, list(gpus), "GPUs", lambda uuid: is_busy(gpus[uuid]), max_wait, take_a_seat)
        (uuid,) = held.enter_context(leased) or joined
        with self._lock:
            if not joined:
                self._held[uuid] = SharedGpu(gpus[uuid], inventory.has_gaps, held)
            shared = self._held[uuid]
        try:
            yield shared
        finally:
            with self._lock:
                shared.members -= 1
                if not shared.members:
                    self._held.pop(uuid).held.close()
