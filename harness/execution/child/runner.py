"""Does what `python script.py` does, and notes the exceptions that nothing caught."""

from __future__ import annotations

import ast
import atexit
import contextlib
import ctypes
import faulthandler
import json
import os
import random
import runpy
import signal
import sys
import threading
import traceback
import types
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

ASSERTS = "the script gets past its asserts"
_MAX_TEXT = 200_000


class UnderTest:
    """Finds the packages under test in the environment, even if the script lies in a checkout of one."""

    def __init__(self, modules: Sequence[str]) -> None:
        self.modules, self.path = modules, list(sys.path)

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self.path) if name in self.modules else None


def run(job: dict[str, Any], quick_exit: bool) -> None:
    own_pid, print_thread_error = os.getpid(), threading.excepthook

    def on_thread_error(arguments: threading.ExceptHookArgs) -> None:
        print_thread_error(arguments)
        if arguments.exc_value:
            note(job, "thread-exception", traceback=describe(arguments.exc_value, arguments.exc_traceback))

    threading.excepthook = on_thread_error
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # the log of a timeout shows where it hung
    random.seed(job["seed"])
    # Just ahead of the path, so that hooks such as pytest's still come first.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), UnderTest(job["under_test"]))
    try:
        status = run_pytest(job) if job["pytest"] else run_as_main(job)
    except SystemExit as request:
        if not isinstance(request.code, (int, type(None))):
            raise
        status = request.code or 0
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        text, status = describe(error, frames), 1
        print(text, end="", file=sys.__stderr__, flush=True)
        if os.getpid() == own_pid:
            note(job, "exception", traceback=text)
    if quick_exit:
        exit_quickly(status)
    sys.exit(status)


def run_as_main(job: dict[str, Any]) -> int:
    script = Path(job["script"])
    sys.argv = [str(script)]
    sys.path.insert(0, str(script.parent))
    module = types.ModuleType("__main__")
    module.__file__ = str(script)
    sys.modules["__main__"] = module
    source = script.read_bytes()
    code = compile(source, str(script), "exec", dont_inherit=True)
    # A plain script's asserts are its checks, and an early exit by upstream must not pass them.
    plain = not (b"repro_probe" in source or b"_exit(" in source)
    asserts = [node.lineno for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assert)] * plain
    if asserts:
        note(job, "expect", name=ASSERTS)
    try:
        exec(code, vars(module))
    except SystemExit as request:
        frames = traceback.extract_tb(request.__traceback__)
        line = [frame.lineno or 0 for frame in frames if frame.filename == str(script)][-1]
        if asserts and not request.code and (frames[-1].filename == str(script) or line > max(asserts)):
            note(job, "held", name=ASSERTS)
        raise
    if asserts:
        note(job, "held", name=ASSERTS)
    return 0


def run_pytest(job: dict[str, Any]) -> int:
    try:
        plugin = runpy.run_path(str(Path(__file__).with_name("under_pytest.py")))
        return int(plugin["run"](job["pytest"], partial(note, job)))
    except Exception as error:
        # pytest catches whatever a test raises, so this is its own failure and never the bug.
        traceback.print_exc()
        note(job, "skip", reason=f"pytest itself failed: {error!r}")
        return 0


def describe(error: BaseException, frames: types.TracebackType | None) -> str:
    return "".join(traceback.format_exception(type(error), error, frames))


def note(job: dict[str, Any], event: str, **texts: str) -> None:
    for key, text in texts.items():
        if len(text) > 2 * _MAX_TEXT:
            texts[key] = f"{text[:_MAX_TEXT]}\n…\n{text[-_MAX_TEXT:]}"
    with Path(job["events"]).open("a", encoding="utf-8", errors="replace") as events:
        events.write(json.dumps({"event": event, **texts}, ensure_ascii=False) + "\n")


def exit_quickly(status: int) -> None:
    """Exit as Python does, short of freeing each object: with torch loaded that takes a second."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    ctypes.CDLL(None).fflush(None)
    os._exit(status & 0xFF)
