"""Run a job once, under a supervisor, and collect what can be seen of it."""

import math
import os
import re
import select
import shutil
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import psutil

from harness.errors import SetupError
from harness.execution.calls import read_trace
from harness.execution.description import COMMAND, SERVER, Job, describe
from harness.execution.events import read_reports
from harness.execution.gpus import used_bytes
from harness.execution.log import Log
from harness.execution.outputs import output_of_file
from harness.execution.ports import Ports, hold_ports
from harness.execution.preloading import Pool, Preloader
from harness.execution.readiness import Readiness
from harness.execution.roots import Report, mark_roots
from harness.execution.sampling import take_sample
from harness.execution.stacks import stack_dumps
from harness.execution.steps import read_steps
from harness.execution.views import matching_files
from harness.model import STDOUT, Gpu, Observation, Sample
from harness.text import decode, exact_bytes, exact_text

_SAMPLE_SECONDS = 0.2
_GRACE_SECONDS = 10
_LOOKS_AT_A_HANG = 7
_MAX_LOOKING_SECONDS = 30

Keep = Callable[[Iterator[tuple[Path, Path]]], None]
"""Takes the name and the path of each file that the job wrote and that is to be kept."""


def run_job(job: Job, pool: Pool, log_path: Path, keep: Keep) -> Observation:
    signature = job.config.signature
    try:
        with (
            hold_ports(job.config, job.scenario.code) as ports,
            pool.take(job.startup, job.environment.patched, job.config.timeout) as (preloader, overlays),
            log_path.open("w+b") as file,
        ):
            log = Log(file, signature.printed if signature else None)
            log.write(preloader.output)
            if job.view:
                job.view.reset()
            describe(job, preloader.scratch, ports.variables)
            try:
                seen = _Run(job, preloader, ports, log).observe(overlays)
            finally:
                _hide_secrets(job, file)
            keep(_written(job, preloader.scratch, job.config.keep))
            _add_compared(seen, job, preloader.scratch)
            return seen
    except OSError as error:
        raise SetupError(f"{error.strerror}: {error.filename or log_path}") from error


def _hide_secrets(job: Job, log: BinaryIO) -> None:
    if job.secrets.values:
        log.seek(0)
        hidden = job.secrets.hide(exact_text(log.read()))
        log.seek(0)
        log.write(exact_bytes(hidden))
        log.truncate()


def _add_compared(seen: Observation, job: Job, scratch: Path) -> None:
    python, overlays = job.environment.python, (job.environment.patched, *job.environment.overlays)
    own = (scratch, job.view and job.view.path, *overlays, *python.import_paths, python.path)
    own_folders = [path for path in own if path]
    recorded = set(seen.outputs)
    for pattern in job.config.compare:
        files = [(Path(STDOUT), scratch / STDOUT)] if pattern == STDOUT else _written(job, scratch, [pattern])
        found = [output_of_file(str(name), path, own_folders, job.secrets.hide) for name, path in files]
        seen.not_written += [] if found else [pattern]
        for output in found:
            name = f"{output.name} (compared)" if output.name in recorded else output.name
            seen.outputs[name] = msgspec.structs.replace(output, name=name)


def _written(job: Job, scratch: Path, patterns: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    for pattern in patterns:
        yield from job.view.written(pattern) if job.view else matching_files(scratch / "state/work", pattern)


class _Run:
    def __init__(self, job: Job, preloader: Preloader, ports: Ports, log: Log) -> None:
        self._job, self._preloader, self._ports, self._log = job, preloader, ports, log
        self._memory = _Memory(job.devices.gpus)
        self._report: bytes | None = None
        """Empty if the supervisor was killed."""
        self._waited = 0.0
        """For checkpoints and turns. It counts neither against the timeout nor as the job's time."""

    def observe(self, overlays: Sequence[Path]) -> Observation:
        job, scratch = self._job, self._preloader.scratch
        oom_kills, started = _oom_kills(), time.monotonic()
        deadline = started + job.config.timeout
        (self._channel, supervisors_end), (output, jobs_end) = socket.socketpair(), os.pipe()
        with (
            self._channel,
            os.fdopen(output, "rb", buffering=0) as self._pipe,
            _named_pipe(scratch / f"{STDOUT}.pipe") as self._stdout,
            (scratch / STDOUT).open("wb") as self._printed,
        ):
            with supervisors_end, os.fdopen(jobs_end, "wb"):
                self._supervisor = self._preloader.fork(overlays, supervisors_end.fileno(), jobs_end)
            if job.turns:
                job.turns.supervisor = self._supervisor
            ready_at = self._wait_for_end(deadline)
            timed_out = self._report is None
            samples = self._look() if timed_out else []
            self._end()
        text = self._log.recent()
        self._log.write(stack_dumps(scratch, only_fatal=bool(job.config.serve) and not timed_out))
        self._log.finish()
        if not (self._report or timed_out):
            raise SetupError("the process that watches the script was killed")
        report = msgspec.json.decode(self._report or b"{}", type=Report)
        hide = job.secrets.hide
        seen = Observation(
            script=os.path.normpath(job.script) if job.script else "",
            modules_under_test=job.environment.modules_under_test,
            output=hide(text),
            printed=self._log.found and hide(self._log.found),
            timed_out_at=deadline + self._waited if timed_out else None,
            samples=samples,
            ready_at=ready_at,
            oom_killed=_oom_kills() > oom_kills,
            disk_full=shutil.disk_usage(scratch).free < 1 << 16,
            seconds=time.monotonic() - started - self._waited,
            peak_host_bytes=max(report.client.peak_bytes, self._memory.host),
            peak_gpu_bytes=self._memory.gpu,
        )
        sources = {COMMAND: job.config.command or "", SERVER: job.config.serve or ""}
        steps = read_steps(decode((scratch / "steps").read_bytes()), sources, hide)
        seen.steps = list(dict.fromkeys(steps.values()))
        read_reports(seen, scratch, steps, hide)
        mark_roots(seen, report)
        seen.trace = read_trace(scratch, seen.processes)
        return seen

    def _wait(self, deadline: float, is_over: Callable[[], object] = bool) -> None:
        """Take in the job's output until it has ended, or until the deadline."""
        output, channel = self._pipe.fileno(), self._channel.fileno()
        while self._report is None and (left := deadline - time.monotonic()) > 0 and not is_over():
            if self._job.cancelled.is_set():
                raise CancelledError  # closing the channel ends the job
            began = time.monotonic()
            ready = select.select(
                [output, channel, self._stdout.fileno()], [], [], min(left, _SAMPLE_SECONDS)
            )[0]
            self._take_stdout()
            if output in ready:
                self._log.write(self._pipe.read(1 << 20))
            if channel in ready:
                self._report = b""
                with suppress(ConnectionError):
                    self._report = self._channel.recv(4096)
            if self._job.turns and self._job.turns.is_taking_turns:
                self._waited += (seconds := time.monotonic() - began)
                deadline += seconds
            else:
                self._memory.sample(self._supervisor)
            deadline += self._answer_questions()

    def _take_stdout(self) -> None:
        """Only where it is compared does it come apart from the other output."""
        if chunk := self._stdout.read(1 << 20):
            self._log.write(chunk)
            self._printed.write(chunk)

    def _answer_questions(self) -> float:
        """Those of `probe.model`. Returns how long that took."""
        job, started = self._job, time.monotonic()
        questions = list(self._preloader.scratch.glob("questions/*.asked"))
        if not (questions and job.checkpoints):
            return 0
        for question in questions:
            source = msgspec.json.decode(question.read_bytes(), type=str)
            question.unlink()
            # If it cannot be built, the error closes the channel, which ends the job.
            question.with_suffix(".answer").symlink_to(job.checkpoints.get(source, job.config).path)
        self._waited += (seconds := time.monotonic() - started)
        return seconds

    def _wait_for_end(self, deadline: float) -> float:
        """Returns when its server was ready."""
        if not self._job.config.serve:
            self._wait(deadline)
            return 0
        readiness = Readiness(self._supervisor, self._ports, self._preloader.scratch / "ready")
        readiness.start()
        try:
            self._wait(deadline, lambda: readiness.shared_port)
        finally:
            readiness.given_up.set()
        if readiness.shared_port:
            self._end()
            raise SetupError(
                f"another program listens on port {readiness.shared_port}; stop it, or use $PORT"
            )
        return readiness.time

    def _look(self) -> list[Sample]:
        """Once, to say where it is. Several times where a hang must be told from slowness."""
        config, scratch = self._job.config, self._preloader.scratch
        samples = [take_sample(self._supervisor, scratch)]
        pause = min(config.timeout, _MAX_LOOKING_SECONDS) / _LOOKS_AT_A_HANG
        for look in range(1, _LOOKS_AT_A_HANG if config.looks_for_hang else 1):
            # Uneven pauses do not fall in step with a loop.
            self._wait(time.monotonic() + pause * (1 + math.sin(look) / 2))
            samples.append(take_sample(self._supervisor, scratch))
        return samples

    def _end(self) -> None:
        if self._report is None:
            with suppress(OSError):
                self._channel.send(b"!")
            self._wait(time.monotonic() + _GRACE_SECONDS)
        if not self._report:
            _kill_strays(str(self._preloader.scratch / "job.json"))
            self._preloader.close()
        self._take_stdout()
        while select.select([self._pipe], [], [], 0)[0] and (chunk := self._pipe.read(1 << 20)):
            self._log.write(chunk)


class _Memory:
    """Peak use by all of a job's processes together."""

    def __init__(self, gpus: tuple[Gpu, ...]) -> None:
        self._gpus = gpus
        self._gpu_at_start = used_bytes(gpus)
        self._due = time.monotonic() + _SAMPLE_SECONDS
        self.host = 0
        self.gpu = None if self._gpu_at_start is None else 0

    def sample(self, supervisor: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SAMPLE_SECONDS
        with suppress(psutil.Error):
            processes = psutil.Process(supervisor).children(recursive=True)
            sizes = sorted(((each.memory_info().rss, each.pid, each) for each in processes), reverse=True)
            # Forks share most of their pages, so the others count only with those that are their own.
            own = (each.memory_full_info().uss if at else rss for at, (rss, _, each) in enumerate(sizes))
            self.host = max(self.host, sum(own))
        if self._gpu_at_start is not None and (used := used_bytes(self._gpus)) is not None:
            self.gpu = max(self.gpu or 0, used - self._gpu_at_start)


def _named_pipe(path: Path) -> BinaryIO:
    """Opening /dev/stdout would empty a plain file."""
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    return os.fdopen(os.open(path, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0)


def _kill_strays(job_file: str) -> None:
    """With the supervisor gone, the job's processes are known only by the variable that they inherited."""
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
