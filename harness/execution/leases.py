"""Holding GPUs or cores against other jobs, in this invocation or any other.

A lease is a file lock, so it ends when its holder does. Waiters queue with tickets, which are locked
files too. Nobody takes a device that an earlier ticket wants, so small jobs cannot starve a large one.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from harness import progress

_POLL_SECONDS = 0.05
_QUIET_SECONDS = 2


class Busy(Exception):
    """Other people's work has held the devices for longer than we would wait."""


@contextmanager
def lease(
    count: int,
    devices: Sequence[str],
    what: str,
    busy: Callable[[str], bool],
    max_wait: float,
    instead: Callable[[set[str]], bool] = lambda _: False,
) -> Iterator[list[str]]:
    """Hold `count` of the devices, the earlier the better. `busy` tells of work that holds no lease.

    While too few are free, `instead` is told which ones earlier tickets want, and may end the wait with none.
    """
    folder = _folder()
    ticket = folder / f"{time.time_ns()}-{os.getpid()}-{threading.get_ident()}.ticket"
    with ExitStack() as held:
        with _lock(ticket.with_suffix(".live")), ExitStack() as waiting:
            waiting.callback(_withdraw, ticket)
            started = possible_at = time.monotonic()
            announced, was_possible = False, None
            while True:
                reserved = _wanted_before(ticket)
                open_to_us = [device for device in devices if device not in reserved]
                taken, foreign = _try_to_take(count, open_to_us, busy, held)
                if len(taken) == count:
                    break
                held.close()
                if instead(reserved):
                    taken = []
                    break
                # While others' work makes it impossible, let smaller jobs by.
                possible = len(devices) - foreign >= count
                if possible != was_possible:
                    was_possible = possible
                    ticket.write_text(" ".join(devices) if possible else "")
                    ticket.chmod(0o644)
                possible_at = time.monotonic() if possible else possible_at
                if time.monotonic() - possible_at > max_wait:
                    raise Busy(f"{foreign} of {len(devices)} stayed busy with other work for {max_wait:g} s")
                if not announced and time.monotonic() - started > _QUIET_SECONDS:
                    announced = True
                    waiting.enter_context(progress.step(f"waiting for {count} of {len(devices)} {what}"))
                time.sleep(_POLL_SECONDS)
        yield taken


def _try_to_take(
    count: int, devices: Sequence[str], busy: Callable[[str], bool], held: ExitStack
) -> tuple[list[str], int]:
    """The devices taken, and how many were found busy."""
    folder, taken, foreign = _folder(), list[str](), 0
    for device in devices:
        if len(taken) < count:
            with suppress(Timeout), ExitStack() as one:
                one.enter_context(_lock(folder / device).acquire(blocking=False))
                if busy(device):
                    foreign += 1
                else:
                    held.enter_context(one.pop_all())
                    taken.append(device)
    return taken, foreign


def _wanted_before(ticket: Path) -> set[str]:
    wanted: set[str] = set()
    for other in ticket.parent.glob("*.ticket"):
        if other.name < ticket.name:
            try:
                with _lock(other.with_suffix(".live")).acquire(blocking=False):
                    _withdraw(other)  # its holder has died
            except Timeout:
                with suppress(FileNotFoundError, PermissionError):  # gone, or still being written
                    wanted.update(other.read_text().split())
    return wanted


def _withdraw(ticket: Path) -> None:
    ticket.unlink(missing_ok=True)
    ticket.with_suffix(".live").unlink(missing_ok=True)


def _lock(path: Path) -> FileLock:
    return FileLock(path, mode=0o666, thread_local=False)  # the last to leave a shared GPU lets go of it


def _folder() -> Path:
    """One for the whole machine, whoever the user is and wherever their cache is."""
    folder = Path(os.environ.get("REPRO_LEASE_DIR") or "/tmp/mlrepro-leases")
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    return folder
