"""Gathering what the processes of a job reported, through the observer and the probe."""

import signal
import time
from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from harness.errors import SetupError
from harness.execution.stacks import fatal_signal, last_stack, read_dump
from harness.model import (
    Answer,
    Check,
    Figure,
    Frame,
    Incident,
    Observation,
    Outline,
    Output,
    Process,
    Raised,
    Reading,
    ShellStep,
    Throughput,
    Where,
    medians,
)

_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
_MAX_THREAD_INCIDENTS = 1000


class _Event(Struct):
    event: str
    pid: int
    time: float
    name: str = ""
    ok: bool = False
    detail: str = ""
    frames: tuple[Frame, ...] = ()
    samples: tuple[float, ...] = ()
    amount: float | None = None
    readings: tuple[tuple[int, int, int | None], ...] = ()
    where: Where = "process"
    chain: tuple[Raised, ...] = ()
    status: int | None = None
    rank: int | None = None
    group: int = 0
    target: int = 0
    is_group: bool = False
    start: int = 0
    output: Output | None = None
    step: str = ""
    is_steps_own: bool = False
    is_server: bool = False


@dataclass
class _Reporter:
    """A process, and what is kept of it only until its rank is known."""

    process: Process
    name: str = ""
    counters: dict[str, int] = field(default_factory=dict)
    times_checked: Counter[str] = field(default_factory=Counter)


def read_reports(
    seen: Observation, scratch: Path, steps: Mapping[str, ShellStep] = {}, hide: Callable[[str], str] = str
) -> None:
    reader = _Reader(seen, steps)
    with (scratch / "events.jsonl").open("rb") as file:
        for line in file:
            try:
                reader.read(msgspec.json.decode(hide(line.decode(errors="replace")), type=_Event))
            except msgspec.DecodeError as error:
                # It may have been a failed check, so it must not pass unseen.
                raise SetupError("a report from the script was cut short; is the disk full?") from error
    seen.figures = medians(reader.figures)
    if seen.throughput:
        seen.throughput = structs.replace(seen.throughput, figures=seen.figures)
    for reporter in reader.reporters:
        process = reporter.process
        _add_dump(process, scratch / "processes" / f"{reporter.name}.stacks")
        seen.processes.append(process)
        seen.times_checked.update({(process.rank, name): n for name, n in reporter.times_checked.items()})
        for key, start in reporter.counters.items():
            _add_counts(seen, scratch, reporter, key, start)


def _add_dump(process: Process, path: Path) -> None:
    dump = read_dump(path)
    process.last_stack = last_stack(dump)
    if number := fatal_signal(dump):
        process.status = -number if process.status is None else process.status
        process.ended = min(process.ended, time.monotonic() - (time.time() - path.stat().st_mtime))


def _add_counts(seen: Observation, scratch: Path, reporter: _Reporter, key: str, start: int) -> None:
    outline = msgspec.json.decode((scratch / "code" / f"{key}.json").read_bytes(), type=Outline)
    known = seen.outlines.setdefault(outline.file, outline)
    if known != outline and not (outline.file.startswith("<") and len(known.nodes) == len(outline.nodes)):
        return  # the file was rewritten while the job ran
    with (scratch / "processes" / f"{reporter.name}.counts").open("rb") as file:
        file.seek(8 * start)
        counts = array("Q", file.read(8 * len(outline.nodes)))
    seen.counts.update({(reporter.process.rank, outline.file, node): n for node, n in enumerate(counts) if n})


class _Reader:
    def __init__(self, seen: Observation, steps: Mapping[str, ShellStep]) -> None:
        self._seen, self._steps = seen, steps
        self.reporters: list[_Reporter] = []
        self.figures: list[Figure] = []
        self._by_pid: dict[int, _Reporter] = {}
        self._timing = 0
        self._times_recorded: Counter[str] = Counter()

    def reporter(self, pid: int) -> _Reporter:
        """A process that is not Python's is known only from what others say of it."""
        return self._by_pid.get(pid) or self._add(_Reporter(Process(pid)))

    def _add(self, reporter: _Reporter) -> _Reporter:
        self.reporters.append(reporter)
        self._by_pid[reporter.process.pid] = reporter
        return reporter

    def read(self, event: _Event) -> None:
        if event.event == "start":  # also after an exec, which keeps the id
            process = Process(event.pid, event.group, event.rank, is_server=event.is_server)
            process.step, process.is_steps_own = self._steps.get(event.step), event.is_steps_own
            self._add(_Reporter(process, event.name))
        seen, reporter = self._seen, self.reporter(event.pid)
        match event.event:
            case "rank":
                reporter.process.rank = event.rank
            case "counters":
                reporter.counters[event.name] = event.start
            case "program begins":
                reporter.process.is_in_program, reporter.process.runs_users_program = True, event.ok
            case "program ends":
                reporter.process.is_in_program = False
            case "exception" if event.where == "check":
                reporter.process.raised_by_checks.append(event.chain[0])
            case "exception" | "exit":
                self._incident(event, reporter.process)
            case "reaped":
                ended = self.reporter(event.target).process
                ended.status, ended.ended = event.status, event.time
                ended.is_server = reporter.process.is_server
            case "answer":
                reporter.process.answers.append(Answer(event.time, event.status or 0, event.name))
            case "stranger":
                seen.stranger = event.name
            case "kill" if event.status in _ENDING_SIGNALS:
                self._kill(event)
            case "check":
                self._check(event, reporter)
            case "output":
                self._output(event.output, reporter.process.rank)
            case "expect":
                seen.begun.append(event.name)
            case "decline":
                seen.declined.add(event.name)
                seen.not_promised |= {event.name: event.detail} if event.detail else {}
            case "skip":
                seen.skip = event.name
            case "timing begins":
                self._timing += 1
            case "timing ends":
                self._timing -= 1
            case "figure":
                self.figures += (Figure(event.name, value, event.detail) for value in event.samples)
            case "throughput":
                if seen.throughput:
                    raise SetupError("probe.measure was called twice, and a run has one throughput")
                readings = tuple(Reading(*each) for each in event.readings)
                seen.throughput = Throughput(
                    event.name, event.samples, "all calls", (), event.amount, readings
                )

    def _incident(self, event: _Event, process: Process) -> None:
        if event.where == "test":
            self._seen.begun.append(event.name)
        if event.where == "thread" and len(process.incidents) >= _MAX_THREAD_INCIDENTS:
            raise SetupError(f"over {_MAX_THREAD_INCIDENTS} threads of one process ended in an exception")
        process.incidents.append(Incident(event.time, event.where, event.chain, event.status, event.name))

    def _output(self, output: Output | None, rank: int | None) -> None:
        """A name may be given on each rank, and again and again."""
        if not output:
            self._seen.outputs_left_out += 1
            return
        name = f"{output.name} (rank {rank})" if rank else output.name
        self._times_recorded[name] += 1
        name += f" #{times}" if (times := self._times_recorded[name]) > 1 else ""
        self._seen.outputs[name] = structs.replace(output, name=name)

    def _kill(self, event: _Event) -> None:
        members = (each.process for each in self._by_pid.values() if each.process.group == event.target)
        for process in [self.reporter(event.target).process, *(members if event.is_group else ())]:
            if process.pid == event.pid:
                process.killed_itself = True
            else:
                process.stopped = min(process.stopped, event.time)

    def _check(self, event: _Event, reporter: _Reporter) -> None:
        checks = self._seen.checks
        if event.name not in checks or checks[event.name].ok:
            checks[event.name] = Check(event.name, event.ok, event.detail)
        self._seen.failed_check_frames.update(event.frames)
        # How often a timed workload runs is chance.
        reporter.times_checked[event.name] += 0 if self._timing else 1
