"""What is seen of one run, and what is made of it."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import harmonic_mean, median
from typing import Annotated, Literal

from msgspec import Meta, Struct

from harness.model.divergence import Trace
from harness.model.outputs import Output
from harness.model.vocabulary import SAYS_NOTHING, Outcome

NOT_REPORTED = "not reported"
IN_BACKGROUND = re.compile(r"(?m)[^&>|]&(?![&>])")
"""In shell code, the sign that leaves a command running."""

Where = Literal["process", "thread", "test", "request", "check", "caught"]
"""What an exception ended. One that was `caught` and logged ended nothing."""


class Frame(Struct, frozen=True):
    file: str
    line: int
    function: str
    code: str = ""


class Error(Struct, frozen=True):
    type: str
    message: str
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    rank: int | None = None

    def __str__(self) -> str:
        first_line = self.message.strip().partition("\n")[0]
        return ": ".join(filter(None, (self.type, first_line)))


class Check(Struct, frozen=True):
    name: str
    ok: bool
    detail: str = ""


class Figure(Struct, frozen=True):
    """A measurement that a script names. It decides nothing."""

    name: str
    value: float
    unit: str


def medians(figures: Iterable[Figure]) -> tuple[Figure, ...]:
    """One for each name and unit, in the order in which they first came."""
    values: dict[tuple[str, str], list[float]] = {}
    for each in figures:
        values.setdefault((each.name, each.unit), []).append(each.value)
    return tuple(Figure(name, median(found), unit) for (name, unit), found in values.items())


class Reading(Struct, frozen=True):
    """The bytes that were held after this many calls of a workload."""

    calls: int
    host: int
    """By all of the job's processes."""
    gpu: int | None
    """By torch, in the process that calls."""


class Throughput(Struct, frozen=True):
    unit: str
    samples: Annotated[tuple[float, ...], Meta(min_length=1)]
    method: Literal["best call", "all calls", "wall time"] = "best call"
    """A sample is one call (only in older records), several calls taken together, or a whole run."""
    figures: tuple[Figure, ...] = ()
    amount: float | None = None
    """How much the first call did."""
    readings: tuple[Reading, ...] = ()

    @property
    def value(self) -> float:
        return max(self.samples) if self.method == "best call" else harmonic_mean(self.samples)


class Raised(Error, frozen=True):
    kinds: tuple[str, ...] = ()
    """The names of its class and of that class's bases."""


class Incident(Struct, frozen=True):
    """An exception, or a request to exit."""

    time: float
    where: Where
    chain: tuple[Raised, ...]
    """The exception, then those behind it."""
    status: int | None = None
    """Only of a request to exit."""
    test: str = ""


class Stack(Struct, frozen=True):
    """Where a process was at a timeout."""

    rank: int | None
    frames: tuple[Frame, ...]


class Answer(Struct, frozen=True):
    """Of a server to a request."""

    time: float
    status: int
    path: str


@dataclass(eq=False)
class ShellStep:
    """A line of the user's shell code, each time that it runs."""

    place: Frame
    """Its `code` is the whole line, with continuations joined."""
    is_server: bool = False
    commands: list[str] = field(default_factory=list)
    """The simple ones that began, as they are written."""
    status: int | None = None
    """Not known of the last that a shell ran, unless the shell stopped at it."""
    pipeline: tuple[int, ...] = ()
    """If the shell stopped at it, the status of each part of the pipeline that failed."""


@dataclass
class Process:
    pid: int
    group: int = 0
    rank: int | None = None
    is_root: bool = False
    """The job stands or falls with it: its first process, its server, or a step that stopped their shell."""
    is_server: bool = False
    """`serve` started it, directly or not."""
    step: ShellStep | None = None
    is_steps_own: bool = False
    """The step started it, and not another Python process."""
    answers: list[Answer] = field(default_factory=list)
    status: int | None = None
    """The exit status, or minus the signal, if its parent asked."""
    ended: float = math.inf
    incidents: list[Incident] = field(default_factory=list)
    last_stack: tuple[Frame, ...] = ()
    """Where a signal found it."""
    stopped: float = math.inf
    """When another process of the job first told it to end."""
    killed_itself: bool = False
    is_in_program: bool = False
    """Its main program began, and has neither returned nor raised."""
    runs_users_program: bool = False
    raised_by_checks: list[Raised] = field(default_factory=list)
    """Each with the whole stack, wherever it was then caught."""


class Thread(Struct, frozen=True):
    frames: tuple[Frame, ...]
    state: str = ""
    """A digest of its local variables, which changes while it gets on."""


class Sample(Struct, frozen=True):
    """A look at a job that has run out of time."""

    threads: dict[int, tuple[Thread, ...]]
    """By process, the main thread first."""
    progress: int
    """It grows with each report, each new statement of the user's, and each turn of their `for` loops."""
    children: frozenset[int] = frozenset()
    """All that its Python processes have started, Python or not."""


class Node(Struct, frozen=True):
    """A block, a statement or a comprehension of the user's code. `repro_observer.outline` has the kinds."""

    kind: str
    parent: int | None
    name: str = ""
    """A function's or a class's name, a statement's first line, or the exception that a guard expects."""
    line: int = 0
    end: int = 0
    calls: tuple[str, ...] = ()
    """The names that a statement calls, or hands to a call: `name` or `owner.name`."""
    is_call: bool = False


class Outline(Struct, frozen=True):
    file: str
    nodes: tuple[Node, ...]


@dataclass
class Observation:
    """All that the processes of one job reported, and what was seen of them from outside."""

    script: str = ""
    modules_under_test: tuple[str, ...] = ()
    status: int = 0
    """Of the first process."""
    processes: list[Process] = field(default_factory=list)
    steps: list[ShellStep] = field(default_factory=list)
    outlines: dict[str, Outline] = field(default_factory=dict)
    """By file: those of the user's that ran."""
    counts: Counter[tuple[int | None, str, int]] = field(default_factory=Counter)
    """By rank, file and node."""
    checks: dict[str, Check] = field(default_factory=dict)
    times_checked: Counter[tuple[int | None, str]] = field(default_factory=Counter)
    """By rank and name."""
    failed_check_frames: set[Frame] = field(default_factory=set)
    begun: list[str] = field(default_factory=list)
    """Tests, however they then ended."""
    declined: set[str] = field(default_factory=set)
    """Tests that were skipped."""
    not_promised: dict[str, str] = field(default_factory=dict)
    """Why the probe skipped each check."""
    outputs: dict[str, Output] = field(default_factory=dict)
    outputs_left_out: int = 0
    not_written: list[str] = field(default_factory=list)
    """Patterns under `compare` that found no file. Two sides must not count as agreeing on it."""
    throughput: Throughput | None = None
    figures: tuple[Figure, ...] = ()
    """Any throughput holds them too."""
    trace: Trace = field(default_factory=Trace)
    skip: str | None = None
    output: str = ""
    """The end of standard output and standard error."""
    printed: str | None = None
    """The line that a signature's `printed` found."""
    timed_out_at: float | None = None
    samples: list[Sample] = field(default_factory=list)
    ready_at: float = 0
    """When its server was ready: 0 without one, and infinity if it never was."""
    server_stopped_at: float = math.inf
    """When we told the server to end."""
    stranger: str | None = None
    """Another Python than the side's, if one ran a package under test."""
    oom_killed: bool = False
    disk_full: bool = False
    seconds: float = 0
    peak_host_bytes: int = 0
    peak_gpu_bytes: int | None = None

    def is_users(self, frame: Frame) -> bool:
        return frame.file in self.outlines or frame.file == self.script

    def is_under_test(self, frame: Frame) -> bool:
        parts = frame.file.removesuffix(".py").rpartition("-packages/")[2].split("/")
        return not self.is_users(frame) and any(module in parts for module in self.modules_under_test)


class Judgement(Struct, frozen=True, kw_only=True):
    """How one run ended. Records of runs and of sides extend it."""

    outcome: Outcome
    reproduced: bool = False
    error: Error | None = None
    checks: tuple[Check, ...] = ()
    stacks: tuple[Stack, ...] = ()
    remarks: tuple[str, ...] = ()
    """What did not decide the outcome, and a reader should know."""

    @classmethod
    def not_run(cls, outcome: Outcome, reason: str) -> "Judgement":
        return cls(outcome=outcome, error=Error("Skipped" if outcome == "skipped" else "SetupError", reason))

    @property
    def failed_checks(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.ok)

    @property
    def says_nothing(self) -> bool:
        return self.outcome in SAYS_NOTHING and not self.reproduced

    @property
    def failure(self) -> str:
        """Its error and its first failed check, in a line."""
        parts = []
        if (error := self.error) and error.type in ("SetupError", "Skipped"):
            parts.append(error.message)
        elif error and error.frames and not error.message.strip():
            parts.append(f"{error} in {error.frames[-1].function}")
        elif error:
            parts.append(str(error)[:400])
        if error and error.rank is not None:
            parts[0] += f" (rank {error.rank})"
        if self.failed_checks:
            first, *others = self.failed_checks
            why = first.detail.strip().partition("\n")[0][:300]
            parts.append(f'check "{first.name}" failed: {why}' if why else f'check "{first.name}" failed')
            if more := sum(check.detail != NOT_REPORTED for check in others):
                parts[-1] += f" (and {more} more)"
        return "; ".join(parts)
