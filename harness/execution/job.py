"""Run a script once, under a warden, and collect what can be seen of it."""

import json
import os
import re
import select
import shutil
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.environment.build import Environment
from harness.errors import SetupError
from harness.execution.events import Events, read_events
from harness.execution.gpus import Gpu, used_bytes
from harness.execution.log import Log
from harness.execution.placement import Devices
from harness.execution.servers import Recipe, Server, Servers
from harness.execution.variables import variables
from harness.scenario.resolve import Scenario, parameters
from harness.scenario.schema import Config

_SAMPLE_SECONDS = 0.2
_WARDEN_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    config: Config
    """The scenario's own config, or its control's."""
    environment: Environment
    devices: Devices

    @property
    def recipe(self) -> Recipe:
        given = variables(self.config, self.environment, self.scenario.import_paths, self.devices)
        preload = self.config.preload if self.config.fork else ()
        return Recipe(self.environment.python.path, tuple(given.items()), preload, self.devices.cores)


@dataclass(frozen=True)
class Observation:
    status: int
    """The exit status, or minus the signal."""
    events: Events
    output: str = ""
    """The end of standard output and standard error."""
    printed: str | None = None
    timed_out: bool = False
    oom_killed: bool = False
    disk_full: bool = False
    seconds: float = 0
    peak_host_bytes: int = 0
    peak_gpu_bytes: int | None = None


def describe(job: Job, scratch: Path) -> None:
    """Write what the probe reads. Nothing in it names the side."""
    _, selector, node = job.config.script.partition("::")
    description = {
        "script": str(job.scenario.script),
        "pytest": f"{job.scenario.script}{selector}{node}" if job.config.pytest else None,
        "under_test": job.environment.modules_under_test,
        "params": parameters(job.config),
        "seed": job.config.seed,
        "device": "cuda" if job.devices.gpus else "cpu",
        "gpus": len(job.devices.gpus),
        "events": str(scratch / "events.jsonl"),
    }
    (scratch / "job.json").write_text(json.dumps(description))
    (scratch / "events.jsonl").write_text("")


def run_job(job: Job, servers: Servers, log_path: Path) -> Observation:
    signature = job.config.signature
    try:
        with (
            servers.take(job.recipe, job.environment.patched, job.config.timeout) as (server, overlays),
            log_path.open("wb") as file,
        ):
            log = Log(file, signature.printed if signature else None)
            log.write(server.output)
            return _supervise(job, server, overlays, log)
    except OSError as error:
        raise SetupError(f"{error.strerror}: {error.filename or log_path}") from error


def _supervise(job: Job, server: Server, overlays: Sequence[Path], log: Log) -> Observation:
    describe(job, server.scratch)
    oom_kills, memory, started = _oom_kills(), _Memory(job.devices.gpus), time.monotonic()
    (lifeline, wardens_end), (output, scripts_end) = socket.socketpair(), os.pipe()
    with lifeline, os.fdopen(output, "rb", buffering=0) as pipe:
        with wardens_end, os.fdopen(scripts_end, "wb"):
            warden = server.fork(overlays, wardens_end.fileno(), scripts_end)
        report, timed_out = None, False
        deadline = started + job.config.timeout
        while report is None and time.monotonic() < deadline + _WARDEN_PATIENCE_SECONDS:
            if not timed_out and time.monotonic() > deadline:
                timed_out = True
                with suppress(OSError):
                    lifeline.send(b"!")
            ready = select.select([output, lifeline.fileno()], [], [], _SAMPLE_SECONDS)[0]
            if output in ready:
                log.write(pipe.read(1 << 20))
            if lifeline.fileno() in ready:
                report = b""
                with suppress(ConnectionError):
                    report = lifeline.recv(4096)
            memory.sample(warden)
        if not report:
            _kill_strays(str(server.scratch / "job.json"))
            server.close()
        while select.select([output], [], [], 0)[0] and (chunk := pipe.read(1 << 20)):
            log.write(chunk)
    text = log.finish()
    if not (report or timed_out):
        raise SetupError("the process that watches the script was killed")
    ending = json.loads(report) if report else {"status": -9, "peak_bytes": 0}
    return Observation(
        status=ending["status"],
        events=read_events(server.scratch / "events.jsonl"),
        output=text,
        printed=log.found,
        timed_out=timed_out,
        oom_killed=_oom_kills() > oom_kills,
        disk_full=shutil.disk_usage(server.scratch).free < 1 << 16,
        seconds=time.monotonic() - started,
        peak_host_bytes=max(ending["peak_bytes"], memory.host),
        peak_gpu_bytes=memory.gpu,
    )


class _Memory:
    """Peak use by all of a job's processes together."""

    def __init__(self, gpus: tuple[Gpu, ...]) -> None:
        self._gpus = gpus
        self._gpu_at_start = used_bytes(gpus)
        self._due = time.monotonic() + _SAMPLE_SECONDS
        self.host = 0
        self.gpu = None if self._gpu_at_start is None else 0

    def sample(self, warden: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SAMPLE_SECONDS
        with suppress(psutil.Error):
            processes = psutil.Process(warden).children(recursive=True)
            self.host = max(self.host, sum(process.memory_info().rss for process in processes))
        if self._gpu_at_start is not None and (used := used_bytes(self._gpus)) is not None:
            self.gpu = max(self.gpu or 0, used - self._gpu_at_start)


def _kill_strays(job_file: str) -> None:
    """With the warden gone, the job's processes are known only by the variable that they inherited."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("REPRO_JOB") == job_file:
                process.kill()


def _oom_kills() -> int:
    """How many processes the kernel has killed for memory. A SIGKILL alone does not say why."""
    with suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0
