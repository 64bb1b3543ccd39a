"""Progress on standard error: a spinner on a terminal, plain lines in a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

HEARTBEAT_SECONDS = 30

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_spinners = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
)
_spinners_lock = threading.Lock()


def say(message: str) -> None:
    _console.print(message, soft_wrap=True)


@contextmanager
def step(message: str) -> Iterator[None]:
    """Show that `message` is under way for as long as the block runs."""
    with (_spinner if _console.is_terminal else _heartbeat)(message):
        yield


@contextmanager
def _spinner(message: str) -> Iterator[None]:
    with _spinners_lock:
        task = _spinners.add_task(message)
        _spinners.start()
    try:
        yield
    finally:
        with _spinners_lock:
            _spinners.remove_task(task)
            if not _spinners.tasks:
                _spinners.stop()


@contextmanager
def _heartbeat(message: str) -> Iterator[None]:
    started, done = time.monotonic(), threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            say(f"{message} ({time.monotonic() - started:.0f} s)")

    say(message)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
