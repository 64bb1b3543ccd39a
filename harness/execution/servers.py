"""Fork servers: most of a tiny run is importing torch, so that is done once for many runs.

A server runs one job at a time, and its scratch folder is put back as it was after each. Modules note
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
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import progress
from harness.errors import SetupError

_SERVER = Path(__file__).parent / "child" / "server.py"
_MAX_IDLE_FOR_EACH_DEVICE = 4


@dataclass(frozen=True)
class Recipe:
    """Everything that is fixed once a server has started."""

    python: Path
    variables: tuple[tuple[str, str], ...]
    preload: tuple[str, ...]
    cores: tuple[int, ...]

    def variables_in(self, scratch: Path, overlays: Sequence[Path] = ()) -> dict[str, str]:
        work, given = str(scratch / "work"), dict(self.with_overlays(overlays).variables)
        return {"HOME": work, "TMPDIR": work, **given, "REPRO_JOB": str(scratch / "job.json")}

    def with_overlays(self, overlays: Sequence[Path]) -> "Recipe":
        given = dict(self.variables)
        given["PYTHONPATH"] = os.pathsep.join([*map(str, overlays), given["PYTHONPATH"]])
        return replace(self, variables=tuple(given.items()))

    @property
    def devices(self) -> object:
        return self.cores, dict(self.variables)["CUDA_VISIBLE_DEVICES"]


class Server:
    def __init__(self, recipe: Recipe, timeout: float) -> None:
        self.recipe = recipe
        self.scratch = Path(tempfile.mkdtemp(prefix="mlrepro-"))
        (self.scratch / "work").mkdir()
        self._socket, its_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.settimeout(timeout)
        with its_end, (self.scratch / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [recipe.python, _SERVER, self.scratch, *recipe.preload],
                stdin=its_end.fileno(),
                stdout=output,
                stderr=output,
                cwd=self.scratch / "work",
                env=recipe.variables_in(self.scratch),
                start_new_session=True,
                preexec_fn=(lambda: os.sched_setaffinity(0, recipe.cores)) if recipe.cores else None,
            )
        self.modules: list[str] = self._reply()
        self.output = self._output()
        """What the imports printed. It belongs at the top of each job's log."""
        shutil.copytree(self.scratch / "work", self.scratch / "pristine", symlinks=True)

    def fork(self, overlays: Sequence[Path], lifeline: int, output: int) -> int:
        """Start the job that lies in the scratch folder, and return its warden's process id."""
        request = {"folder": str(self.scratch / "work"), "overlays": list(map(str, overlays))}
        with suppress(OSError):  # the missing reply tells of it
            socket.send_fds(self._socket, [json.dumps(request).encode()], [lifeline, output])
        return int(self._reply())

    def reset(self) -> bool:
        """Whether it is fit for another job."""
        try:
            shutil.rmtree(self.scratch / "work")
            shutil.copytree(self.scratch / "pristine", self.scratch / "work", symlinks=True)
        except OSError:
            return False
        return self._process.poll() is None

    def close(self) -> None:
        self._socket.close()
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _output(self) -> bytes:
        with (self.scratch / "output").open("rb") as file:
            return file.read(1 << 20)

    def _reply(self) -> Any:
        try:
            return json.loads(self._socket.recv(1 << 17))
        except (OSError, ValueError) as error:
            last_line = self._output().decode(errors="replace").strip().rpartition("\n")[2][-300:]
            self.close()
            raise SetupError(f"{self.recipe.python} did not start: {last_line or error}") from error


class Servers:
    """The idle servers of one invocation."""

    def __init__(self) -> None:
        self._idle: list[Server] = []
        self._imported: dict[Recipe, set[str]] = {}
        self._failed: set[Recipe] = set()
        self._lock = threading.Lock()

    @contextmanager
    def take(
        self, recipe: Recipe, patched: Path | None, timeout: float
    ) -> Iterator[tuple[Server, list[Path]]]:
        """A server, and the overlays that it still lacks."""
        overlays = [patched] if patched else []
        # Sides share a server unless it has imported a package that their patch changes, as a .pth file may.
        if patched:
            if recipe not in self._imported:
                self._put_back(self._find_or_start(recipe, timeout))
            if any(path.name.partition(".")[0] in self._imported[recipe] for path in patched.iterdir()):
                recipe, overlays = recipe.with_overlays(overlays), []
        server = self._find_or_start(recipe, timeout)
        try:
            yield server, overlays
        except BaseException:
            server.close()
            raise
        self._put_back(server)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _find_or_start(self, recipe: Recipe, timeout: float) -> Server:
        if recipe in self._failed:
            return self._find_or_start(replace(recipe, preload=()), timeout)
        with self._lock:
            for server in self._idle:
                if server.recipe == recipe:
                    self._idle.remove(server)
                    return server
        try:
            server = Server(recipe, max(timeout, 30))
        except SetupError as error:
            if not recipe.preload:
                raise
            # The script's own imports then meet whatever went wrong, as in a fresh process.
            progress.say(f"not preloading: {error}")
            self._failed.add(recipe)
            self._imported[recipe] = set()
            return self._find_or_start(recipe, timeout)
        self._imported[recipe] = set(server.modules)
        return server

    def _put_back(self, server: Server) -> None:
        if not server.reset():
            server.close()
            return
        with self._lock:
            self._idle.append(server)
            neighbours = [each for each in self._idle if each.recipe.devices == server.recipe.devices]
            for oldest in neighbours[:-_MAX_IDLE_FOR_EACH_DEVICE]:
                self._idle.remove(oldest)
                oldest.close()
