"""Preloaders: most of a tiny run is importing torch, so that is done once for many runs.

A preloader runs one job at a time, and its scratch folder is put back as it was after each. Modules note
their cache folders when imported, so two jobs at once could see each other's files.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import progress
from harness.errors import SetupError
from harness.text import decode, last_line

_MAX_SCRATCH_LENGTH = 45
_MAIN = Path(__file__).parent / "child" / "main.py"
_MAX_IDLE = 4 * len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Startup:
    """Everything that is fixed once a preloader has started."""

    python: Path
    variables: tuple[tuple[str, str], ...]
    preload: tuple[str, ...]
    cores: tuple[int, ...] = field(compare=False)
    """Only their number is fixed, by a variable: a preloader moves to the cores of each job."""

    def variables_in(self, scratch: Path, overlays: Sequence[Path] = ()) -> dict[str, str]:
        folders = {"HOME": str(scratch / "state/home"), "TMPDIR": str(scratch / "state/tmp")}
        if _short_link(scratch).resolve() == (scratch / "state/tmp").resolve():
            folders["TMPDIR"] = str(_short_link(scratch))
        folders["NUMBA_CACHE_DIR"] = str(scratch / "state/home/numba")  # by default it lies in the packages
        given = dict(self.with_overlays(overlays).variables)
        path = os.pathsep.join([str(scratch / "bin"), given["PATH"]])
        return {**folders, **given, "PATH": path, "REPRO_JOB": str(scratch / "job.json")}

    def with_overlays(self, overlays: Sequence[Path]) -> "Startup":
        given = dict(self.variables)
        given["PYTHONPATH"] = os.pathsep.join([*map(str, overlays), given["PYTHONPATH"]])
        return replace(self, variables=tuple(given.items()))


def _short_link(scratch: Path) -> Path:
    """Workers put sockets in the job's temporary folder, and the path of a socket must be short."""
    return Path("/tmp", f"{scratch.name}-tmp")


def make_folders(scratch: Path) -> None:
    """All that a job may write, which no other job gets to read."""
    for name in ("home", "tmp", "work"):
        (scratch / "state" / name).mkdir(parents=True)


class Preloader:
    def __init__(self, startup: Startup, timeout: float) -> None:
        self.startup = startup
        self.scratch = Path(tempfile.mkdtemp(prefix="mlrepro-"))
        make_folders(self.scratch)
        if len(str(self.scratch)) > _MAX_SCRATCH_LENGTH:
            with suppress(OSError):
                _short_link(self.scratch).symlink_to(self.scratch / "state/tmp")
        self._socket, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(timeout)
        with its_end, (self.scratch / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [startup.python, _MAIN, self.scratch, *startup.preload],
                stdin=its_end.fileno(),
                stdout=output,
                stderr=output,
                cwd=self.scratch / "state/work",
                env=startup.variables_in(self.scratch),
                start_new_session=True,
                preexec_fn=(lambda: os.sched_setaffinity(0, startup.cores)) if startup.cores else None,
            )
        self.modules: list[str] = self._reply()
        self.output = self._output()
        """What the imports printed. It belongs at the top of each job's log."""
        shutil.copytree(self.scratch / "state", self.scratch / "after-import", symlinks=True)

    def fork(self, overlays: Sequence[Path], channel: int, output: int) -> int:
        """Start the job that lies in the scratch folder, and return its supervisor's process id."""
        request = {"overlays": list(map(str, overlays))}
        with suppress(OSError):  # the missing reply tells of it
            socket.send_fds(self._socket, [json.dumps(request).encode()], [channel, output])
        return int(self._reply())

    def move_to(self, cores: Sequence[int]) -> None:
        with suppress(ProcessLookupError):  # its next job tells of it
            os.sched_setaffinity(self._process.pid, cores or os.sched_getaffinity(0))

    def reset(self) -> bool:
        """Whether it is fit for another job."""
        try:
            shutil.rmtree(self.scratch / "state")
            shutil.copytree(self.scratch / "after-import", self.scratch / "state", symlinks=True)
        except OSError:
            return False
        return self._process.poll() is None

    def close(self) -> None:
        self._socket.close()
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)
        with suppress(OSError):
            _short_link(self.scratch).unlink()

    def _output(self) -> bytes:
        with (self.scratch / "output").open("rb") as file:
            return file.read(1 << 20)

    def _reply(self) -> Any:
        try:
            return json.loads(self._socket.recv(1 << 17))
        except (OSError, ValueError) as error:
            cause = last_line(decode(self._output())) or error
            self.close()
            raise SetupError(f"{self.startup.python} did not start: {cause}") from error


class Pool:
    """The idle preloaders of one session."""

    def __init__(self) -> None:
        self._idle: list[Preloader] = []
        self._imported: dict[Startup, set[str]] = {}
        self._failed: set[Startup] = set()
        self._lock = threading.Lock()
        self._most_idle = _MAX_IDLE

    @contextmanager
    def take(
        self, startup: Startup, patched: Path | None, timeout: float
    ) -> Iterator[tuple[Preloader, list[Path]]]:
        """A preloader, and the overlays that it still lacks."""
        overlays = [patched] if patched else []
        # Sides share a preloader unless it has imported a package that their patch changes.
        if patched:
            if startup not in self._imported:
                self._put_back(self._find_or_start(startup, timeout))
            if any(path.name.partition(".")[0] in self._imported[startup] for path in patched.iterdir()):
                startup, overlays = startup.with_overlays(overlays), []
        preloader = self._find_or_start(startup, timeout)
        try:
            yield preloader, overlays
        except BaseException:
            preloader.close()
            raise
        self._put_back(preloader)

    def warm(self, startup: Startup, patched: Path | None, timeout: float) -> None:
        """Do a job's imports ahead of it."""
        with self.take(startup, patched, timeout):
            pass

    def close(self) -> None:
        with self._lock:
            self._most_idle = 0  # other threads may still put one back
            while self._idle:
                self._idle.pop().close()

    def _find_or_start(self, startup: Startup, timeout: float) -> Preloader:
        if startup in self._failed:
            return self._find_or_start(replace(startup, preload=()), timeout)
        with self._lock:
            for preloader in self._idle:
                if preloader.startup == startup:
                    self._idle.remove(preloader)
                    preloader.move_to(startup.cores)
                    return preloader
        try:
            preloader = Preloader(startup, max(timeout, 30))
        except SetupError as error:
            if not startup.preload:
                raise
            # The script's own imports then meet whatever went wrong, as in a fresh process.
            with self._lock:
                if startup not in self._failed:  # another side may have met it meanwhile
                    progress.say(f"not preloading: {error}")
                self._failed.add(startup)
            self._imported[startup] = set()
            return self._find_or_start(startup, timeout)
        self._imported[startup] = set(preloader.modules)
        return preloader

    def _put_back(self, preloader: Preloader) -> None:
        if not preloader.reset():
            preloader.close()
            return
        with self._lock:
            self._idle.append(preloader)
            if len(self._idle) > self._most_idle:
                self._idle.pop(0).close()
