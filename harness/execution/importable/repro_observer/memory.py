"""How much memory the whole job holds between calls of a workload."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from repro_observer import events

_WINDOWS = 16
_ROOM = 1 << 30
"""A fast leak is called less often, so that it takes about this much."""
_PATIENCE = 4  # times the seconds asked for, where each call is slow


class Reading(NamedTuple):
    calls: int
    host: int
    gpu: int | None


def reading(calls: int) -> Reading:
    """Mapped files are left out, as they come and go with the page cache."""
    pids = _processes()
    host = sum(_bytes_in(f"/proc/{pid}/status", "RssAnon|RssShmem|VmSwap") for pid in pids)
    host += sum(dict(each for pid in pids for each in _nameless_files(pid)).values())
    cuda = _cuda()
    gpu = sum(map(cuda.memory_allocated, range(cuda.device_count()))) if cuda else None
    return Reading(calls, host, gpu)


def watch(call: Callable[[], float], seconds: float, is_hurried: bool) -> list[Reading]:
    """Readings from many calls, each taken once garbage and the allocator's spare pages are gone.

    `call` returns how much it did. One that did nothing, as its input is used up, is not counted.
    """
    gc.collect()
    gc.freeze()  # or each collection would go through every module again
    try:
        return list(_readings(call, seconds, _PATIENCE * seconds if is_hurried else float("inf")))
    finally:
        gc.unfreeze()


def _readings(call: Callable[[], float], seconds: float, most_seconds: float) -> Iterator[Reading]:
    began, limit = monotonic(), _free_bytes() / 2
    first = last = _settled_reading(0)
    calls, most_calls = 0, 1.0
    for _ in range(_WINDOWS):
        end = monotonic() + seconds / _WINDOWS
        calls += call() > 0
        while calls - last.calls < most_calls and monotonic() < end:
            calls += call() > 0
        if calls == last.calls:
            return
        now = _settled_reading(calls)
        yield now
        if _rise(first, now) > limit or monotonic() - began > most_seconds:
            return
        most_calls = min(_ROOM, limit / 2) / _WINDOWS * (calls - last.calls) / max(_rise(last, now), 1)
        # A quiet window says little of the next one.
        most_calls, last = min(most_calls, 64 * (calls - last.calls)), now


def _settled_reading(calls: int) -> Reading:
    import ctypes

    if gc.isenabled():  # or nothing would ever free its cycles
        gc.collect()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
    return reading(calls)


def _rise(old: Reading, new: Reading) -> int:
    return max(new.host - old.host, (new.gpu or 0) - (old.gpu or 0))


def _free_bytes() -> int:
    cuda = _cuda()
    return min([_bytes_in("/proc/meminfo", "MemAvailable"), *(cuda.mem_get_info()[:1] if cuda else ())])


def _cuda() -> Any:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def _processes() -> list[int]:
    """The supervisor has every process of the job under it, a server's too."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := _text_of(f"/proc/{pid}/stat").rpartition(")")[2].split():
            children.setdefault(int(fields[1]), []).append(int(pid))
    found = [int(_text_of(events.scratch_path("supervisor")) or os.getpid())]
    for parent in found:
        found += children.pop(parent, ())
    return found


def _nameless_files(pid: int) -> Iterator[tuple[tuple[int, int], int]]:
    """The identity and bytes of each that it holds open in memory. Those that it maps are resident."""
    mapped: set[int] | None = None
    with suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                name = os.readlink(path := f"/proc/{pid}/fd/{number}")
                if name.startswith(("/memfd:", "/dev/shm/")) and (file := os.stat(path)).st_nlink == 0:
                    mapped = _mapped(pid) if mapped is None else mapped
                    if file.st_ino not in mapped:
                        yield (file.st_dev, file.st_ino), file.st_blocks * 512


def _mapped(pid: int) -> set[int]:
    """The inodes of its files."""
    return set(map(int, re.findall(r"(?m)^(?:\S+ ){4}(\d+)", _text_of(f"/proc/{pid}/maps"))))


def _bytes_in(path: str, keys: str) -> int:
    return sum(map(int, re.findall(rf"(?m)^(?:{keys}):\s*(\d+) kB", _text_of(path)))) << 10


def _text_of(path: str) -> str:
    """Empty for a process that has just ended."""
    try:
        with open(path, encoding="latin-1") as file:
            return file.read()
    except OSError:
        return ""
