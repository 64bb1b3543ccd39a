"""Runs in the environment's Python (3.9+, standard library only) and outlasts the script.

The warden forks the script and adopts every process that the script orphans. Its standard input
is a socket to the harness: a byte on it asks the script to stop, and its closing means that the
harness is gone. However the script ends, the warden kills all that is left, then sends its status.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import json
import os
import random
import select
import signal
import sys
import threading
import traceback
import types
from pathlib import Path
from typing import Any

GRACE_SECONDS = 2
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_HARNESS = 0
_prctl = ctypes.CDLL(None).prctl


def main(quick_exit: bool) -> None:
    job = json.loads(Path(os.environ["REPRO_JOB"]).read_text("utf-8"))
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script = os.fork()
    if script == 0:
        os.setsid()
        die_with_parent(True)
        os.dup2(os.open(os.devnull, os.O_RDONLY), _HARNESS)
        try:
            run_script(job)
        except SystemExit as request:
            if not (quick_exit and isinstance(request.code, (int, type(None)))):
                raise
            exit_quickly(request.code or 0)
        if quick_exit:
            exit_quickly(0)
        return
    try:
        report = watch(script)
    finally:
        kill_descendants()
    with contextlib.suppress(OSError):
        os.write(_HARNESS, json.dumps(report).encode())
    os._exit(0)


def die_with_parent(on: bool) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if on else 0, 0, 0, 0)


def exit_quickly(status: int) -> None:
    """Exit as Python does, short of freeing each object: with torch loaded that takes a second."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    ctypes.CDLL(None).fflush(None)
    os._exit(status & 0xFF)


def run_script(job: dict[str, Any]) -> None:
    """Do what `python script.py` does, and note an exception that ends it."""
    script, own_pid = Path(job["script"]), os.getpid()
    sys.argv = [str(script)]
    sys.path.insert(0, str(script.parent))
    module = types.ModuleType("__main__")
    module.__file__ = str(script)
    atexit.register(lambda warden: None, sys.modules["__main__"])  # keeps our own globals alive
    sys.modules["__main__"] = module
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # the log of a timeout shows where it hung
    random.seed(job["seed"])
    print_thread_error = threading.excepthook

    def on_thread_error(arguments: threading.ExceptHookArgs) -> None:
        print_thread_error(arguments)
        if arguments.exc_value:
            note(job, "thread-exception", describe(arguments.exc_value, arguments.exc_traceback))

    threading.excepthook = on_thread_error
    try:
        exec(compile(script.read_bytes(), str(script), "exec", dont_inherit=True), vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        text = describe(error, error.__traceback__ and error.__traceback__.tb_next)
        print(text, end="", file=sys.__stderr__, flush=True)
        if os.getpid() == own_pid:
            note(job, "exception", text)
        raise SystemExit(1) from None


def describe(error: BaseException, frames: types.TracebackType | None) -> str:
    return "".join(traceback.format_exception(type(error), error, frames))


def note(job: dict[str, Any], event: str, text: str) -> None:
    if len(text) > 400_000:
        text = f"{text[:200_000]}\n…\n{text[-200_000:]}"
    with Path(job["events"]).open("a", encoding="utf-8", errors="replace") as events:
        events.write(json.dumps({"event": event, "traceback": text}, ensure_ascii=False) + "\n")


def watch(script: int) -> dict[str, int]:
    """Wait for the script to end, or end it, and return how it ended."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(script, signal.SIGKILL))
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    while True:
        ended, status, usage = os.wait4(-1, os.WNOHANG)
        if ended == script:
            signal.alarm(0)
            return {"status": os.waitstatus_to_exitcode(status), "peak_bytes": usage.ru_maxrss << 10}
        if ended:
            continue
        if _HARNESS not in select.select([_HARNESS, woken], [], [])[0]:
            os.read(woken, 4096)
        elif os.read(_HARNESS, 1):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(script, signal.SIGTERM)
            signal.alarm(GRACE_SECONDS)
        else:
            raise SystemExit(1)


def kill_descendants() -> None:
    """Each child that dies hands its own children to us, so go on until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for stat in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError, IndexError):
                    if int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(stat.name), signal.SIGKILL)
            os.waitpid(-1, 0)
