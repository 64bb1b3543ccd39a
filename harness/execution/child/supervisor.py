"""Runs in the environment's Python (3.9+, standard library only) and outlasts the job.

The supervisor forks the job's script or command, and its server, and adopts every process that they orphan.
Its standard input is a socket to the harness: a byte on it asks the job to stop, and its closing means that
the harness is gone. However the job ends, the supervisor kills all that is left, then sends its report.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import math
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import script
import view

GRACE_SECONDS = 2
_SETTLE_SECONDS = 0.5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_HARNESS = 0
_prctl = ctypes.CDLL(None).prctl


def main(quick_exit: bool) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    job = json.loads(Path(os.environ["REPRO_JOB"]).read_bytes())
    Path(os.environ["REPRO_JOB"]).with_name("supervisor").write_text(str(os.getpid()))  # for the probe
    os.environ.update(job["variables"])
    if job["overlay"]:
        view.mount(**job["overlay"])
    os.chdir(job["folder"])
    server = _fork() if job["serve"] else None
    if server == 0:
        script.run_shell(job["serve"], REPRO_SERVER="1")
    client = _fork()
    if client == 0:
        while server and not Path(job["ready"]).exists():
            time.sleep(0.02)
        if job["stdout"]:
            os.dup2(os.open(job["stdout"], os.O_WRONLY), 1)
        if job["command"]:
            script.run_shell(job["command"])
        script.run(quick_exit)
        return
    try:
        report = _watch(client, server)
    finally:
        kill_descendants()
    with contextlib.suppress(OSError):
        os.write(_HARNESS, json.dumps(report).encode())
    os._exit(0)


def die_with_parent(on: bool) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if on else 0, 0, 0, 0)


def _fork() -> int:
    child = os.fork()
    if child == 0:
        os.setsid()
        die_with_parent(True)
        os.dup2(os.open(os.devnull, os.O_RDONLY), _HARNESS)
    return child


def _watch(client: int, server: int | None) -> dict[str, Any]:
    """Wait for the job to end, or end it, and return how it ended."""
    children, roots = _Children(), {client, server} - {None}

    def has_server_ended() -> bool:
        """One that puts itself in the background leaves us a child."""
        ending = children.endings.get(server or 0)
        return ending is not None and bool(ending["status"] or not set(_children()) - {client})

    children.wait(lambda: client in children.endings or has_server_ended())
    if server and not children.are_to_stop:  # it may die of a request just after it has answered
        children.wait(lambda: client in children.endings and has_server_ended(), _SETTLE_SECONDS)
    stopped_at = time.monotonic()
    if server in children.endings and not children.endings[server]["status"]:
        if has_server_ended():
            children.endings[server]["time"] = max(
                each["time"] for pid, each in children.endings.items() if pid != client
            )
        else:
            del children.endings[server]
    if running := [pid for pid in roots if pid and pid not in children.endings]:
        for pid in running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGTERM)
        children.wait(lambda: children.are_gone, GRACE_SECONDS)
    return {
        "client": children.endings.get(client, {"pid": client}),
        "server": server and children.endings.get(server, {"pid": server}),
        "stopped_at": stopped_at,
    }


class _Children:
    def __init__(self) -> None:
        self.endings: dict[int, dict[str, float]] = {}
        self.are_gone = self.are_to_stop = False
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit(1))

    def wait(self, is_done: Callable[[], bool], seconds: float = math.inf) -> None:
        """Until that holds, the time is up, or the harness asks for the end."""
        end = time.monotonic() + seconds
        while True:
            self._reap()
            if is_done() or (left := end - time.monotonic()) <= 0:
                return
            ready = select.select([_HARNESS, self._woken], [], [], min(left, 3600))[0]
            if _HARNESS in ready:
                if not os.read(_HARNESS, 1):
                    raise SystemExit(1)
                self.are_to_stop = True
                return
            if ready:
                os.read(self._woken, 4096)

    def _reap(self) -> None:
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                self.endings[pid] = {
                    "pid": pid,
                    "status": os.waitstatus_to_exitcode(status),
                    "time": time.monotonic(),
                    "peak_bytes": usage.ru_maxrss << 10,
                }
        except ChildProcessError:
            self.are_gone = True


def kill_descendants() -> None:
    """Each child that dies hands its own children to us, so go on until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for child in _children():
                with contextlib.suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            os.waitpid(-1, 0)


def _children() -> list[int]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(folder.name))
    return found
