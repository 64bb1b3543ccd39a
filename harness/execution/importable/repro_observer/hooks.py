"""Hooks on the ways in which a process or thread begins and ends. Each reports, then does as before."""

from __future__ import annotations

import atexit
import faulthandler
import os
import sys
from _signal import SIGRTMAX, SIGTERM, signal  # type: ignore[import-not-found, unused-ignore]
from functools import wraps
from time import monotonic_ns

from repro_observer import counters, events, imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_enable_faulthandler = faulthandler.enable
_inherited_frames: list[FrameType] = []
_process: dict[str, Any] = {"rank": None, "reported": None, "caught": 0}
_MAX_CAUGHT = 1000


def install() -> None:
    os.register_at_fork(after_in_child=_after_fork)
    wrap(os, "_exit", _on_immediate_exit)
    for name in ("kill", "killpg"):
        wrap(os, name, _on_kill)
    for name in ("wait", "waitpid", "wait3", "wait4"):
        wrap(os, name, _on_wait)
    for name in ("enable", "disable"):  # a native crash's stack must reach our file, and so the log
        wrap(faulthandler, name, lambda *_, **__: None)
    wrap(sys, "excepthook", _on_uncaught)
    wrap(sys, "unraisablehook", _on_unraisable)
    if sys.argv[0] in ("-c", "-", ""):  # `running` watches any other program, whatever becomes of the hook
        atexit.register(lambda: report(getattr(sys, "last_value", None), "process"))
    imports.after("threading", lambda module: wrap(module.Thread, "_bootstrap_inner", _watch_run("thread")))
    imports.after(
        "multiprocessing.process",
        lambda module: wrap(module.BaseProcess, "_bootstrap", _watch_run("process")),
    )
    imports.after(
        "asyncio.base_events",
        lambda module: wrap(module.BaseEventLoop, "default_exception_handler", _on_lost_task),
    )
    imports.after(
        "torch.distributed.distributed_c10d",
        lambda module: wrap(module, "_update_default_pg", _on_process_group),
    )
    imports.after("unittest.result", lambda module: _import("under_unittest").install(module.TestResult))
    imports.after("pytest", lambda _: _import("under_pytest").install())


def wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Calls of `owner.name` go to `hook`, with the original as the first argument."""
    if original := getattr(owner, name, None):

        @wraps(original)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            return hook(original, *arguments, **options)

        wrapper.__module__ = owner.__module__ if isinstance(owner, type) else owner.__name__  # for pickle
        setattr(owner, name, wrapper)


def begin_process() -> None:
    name = f"{os.getpid()}-{monotonic_ns()}"
    counters.begin(events.scratch_path("processes", f"{name}.counts"))
    stacks, samples = (
        os.open(events.scratch_path("processes", f"{name}.{kind}"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for kind in ("stacks", "samples")
    )
    _enable_faulthandler(stacks)
    faulthandler.register(SIGTERM, stacks, chain=True)  # where it was when it was stopped
    # The harness sends these two only once the job has run out of time.
    faulthandler.register(SIGRTMAX - 1, samples)
    states = events.scratch_path("processes", f"{name}.states")
    signal(SIGRTMAX - 2, lambda *_: _import("states").write_states(states))
    is_new, _, step = os.environ.get("REPRO_STEP", "").rpartition(" ")
    if is_new:  # a shell started this process, and our children must not think so of themselves
        os.environ["REPRO_STEP"] = step
        _use_leased_gpus()
    rank = os.environ.get("RANK") or os.environ.get("OMPI_COMM_WORLD_RANK") or ""
    if rank.isdecimal():
        _process["rank"] = int(rank)
    origin = {"step": step, "is_steps_own": bool(is_new), "is_server": "REPRO_SERVER" in os.environ}
    events.note("start", name=name, rank=_process["rank"], group=os.getpgid(0), **origin)


def rank() -> int:
    return _process["rank"] or 0


def _use_leased_gpus() -> None:
    """A pasted `CUDA_VISIBLE_DEVICES=2,3` means the reporter's GPUs. The job's own take their place."""
    given, leased = os.environ.get("CUDA_VISIBLE_DEVICES"), events.job["leased_gpus"]
    if given is None or given == ",".join(leased):
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(leased)
        return
    asked = [each.strip() for each in given.split(",") if each.strip() not in ("", "-1")]
    if not set(asked) <= set(leased):
        places = [int(each) if each.isdecimal() else len(leased) for each in asked]
        chosen = [leased[place] for place in places] if max(places) < len(leased) else leased[: len(asked)]
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(chosen)


def report(error: BaseException | None, where: str) -> None:
    if where == "caught":
        _process["caught"] += error is not None
        if isinstance(error, Exception) and events.job and _process["caught"] <= _MAX_CAUGHT:
            _import("exceptions").report(error, where)
    elif error is not None and error is not _process["reported"]:
        _process["reported"] = error if where == "process" else None
        _import("exceptions").report(error, where)


def _import(name: str) -> Any:
    return __import__(f"repro_observer.{name}", fromlist=["_"])


def _after_fork() -> None:
    if events.job:
        frame: FrameType | None = sys._getframe()
        while frame:
            _inherited_frames.append(frame)
            frame = frame.f_back
        try:  # noqa: SIM105
            begin_process()
        except OSError:
            pass


def _on_immediate_exit(original: Any, status: int) -> None:
    try:
        # A worker that was forked ends here as a rule, with nothing of its own on the stack.
        is_worker = _process.get("ran") == os.getpid()
        if events.job and not is_worker:
            stack = _import("exceptions").stack_of(sys._getframe(), _inherited_frames)
            chain = [{"type": "SystemExit", "message": "", "frames": stack, "kinds": []}]
            if handled := sys.exc_info()[1]:
                chain += _import("exceptions").chain(handled)
            events.note("exit", where="process", status=status & 0xFF, chain=chain)
    finally:
        original(status)


def _on_kill(original: Any, target: int, number: int) -> None:
    if number:
        is_group = original.__name__ == "killpg" or target <= 0
        events.note("kill", target=abs(target) or os.getpgid(0), is_group=is_group, status=int(number))
    original(target, number)


def _on_wait(original: Any, *arguments: Any, **options: Any) -> Any:
    ended = original(*arguments, **options)
    if ended[0] and (os.WIFEXITED(ended[1]) or os.WIFSIGNALED(ended[1])):
        events.note("reaped", target=ended[0], status=os.waitstatus_to_exitcode(ended[1]))
    return ended


def _on_uncaught(original: Any, kind: Any, error: BaseException, trace: Any) -> None:
    if error is getattr(sys, "last_value", None):  # and not a program that prints through the hook
        report(error, "process")
    original(kind, error, trace)


def _on_unraisable(original: Any, ignored: Any) -> None:
    if any(words in (ignored.err_msg or "") for words in ("in thread started by", "in atexit callback")):
        report(ignored.exc_value, "thread")
    original(ignored)


def _watch_run(where: str) -> Callable[..., Any]:
    """Threads and multiprocessing catch what `run` raises, and only print it."""

    def bootstrap(original: Any, worker: Any, *arguments: Any, **options: Any) -> Any:
        run = worker.run

        def watched() -> None:
            try:
                run()
            except BaseException as error:
                report(error, where)
                raise
            finally:
                del worker.run
                if where == "process":
                    _process["ran"] = os.getpid()

        worker.run = watched
        return original(worker, *arguments, **options)

    return bootstrap


def _on_lost_task(original: Any, loop: Any, context: dict[str, Any]) -> None:
    report(context.get("exception"), "thread")
    original(loop, context)


def _on_process_group(original: Any, group: Any) -> None:
    original(group)
    if group is not None and hasattr(group, "rank"):
        _process["rank"] = group.rank()
        events.note("rank", rank=_process["rank"])
