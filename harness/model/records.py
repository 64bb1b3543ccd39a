"""The stored format. docs/results.md describes it. Fields may be added, with a default."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from harness.model.bisection import Bisection
from harness.model.config import Signature, StandIn
from harness.model.divergence import Divergence
from harness.model.hunks import Hunk
from harness.model.observation import Check, Error, Figure, Judgement, Stack, Throughput
from harness.model.outputs import OutputChange
from harness.model.request import Request, RunRequest
from harness.model.vocabulary import (
    BEFORE,
    LATEST,
    MEMORY_KINDS,
    MemoryKind,
    Outcome,
    Purpose,
    SideKind,
    State,
    Status,
    Symptom,
    Verdict,
)

FORMAT = 1
UNSTATED = RunRequest()
"""The request of a record that has none, until `results.reading` works it out."""

Time = Annotated[datetime, Meta(tz=True)]
Positive = Annotated[float, Meta(ge=1e-30, le=1e30)]
"""Far beyond any measurement, and still safe to divide, square and draw."""
Bytes = Annotated[int, Meta(ge=1, le=2**62)]
ExitStatus = Annotated[int, Meta(ge=min(Status).value, le=max(Status).value)]


class Location(NamedTuple):
    """Where a record lies, so that it need not stay in memory."""

    file: Path
    offset: int


class Gpu(Struct, frozen=True):
    index: int
    uuid: str
    name: str
    memory_bytes: Annotated[int, Meta(ge=0)]
    """0 if the driver does not say."""


class Machine(Struct, frozen=True):
    name: str
    system: str
    cpu: str
    cores: int


class Revision(Struct, frozen=True):
    """What a checkout held. Outside a git repository only its path is known."""

    path: str
    commit: str | None
    diff: str | None
    """The digest of the changes since the commit, if there are any. They are kept as a patch is."""

    def __str__(self) -> str:
        if not self.commit:
            return f"{self.path}, not a git repository"
        return f"{self.commit[:12]} with the changes {self.diff[:8]}" if self.diff else self.commit[:12]


class Record(Struct, frozen=True, kw_only=True, tag_field="kind"):
    format: int = FORMAT
    comparison: str
    """Shared by a comparison and its runs, and unique across machines."""
    bug: str
    time: Time
    params: dict[str, Any]
    device: str
    gpus: tuple[Gpu, ...]
    cores: int
    driver: str | None
    host: Machine
    stand_ins: tuple[StandIn, ...]
    request: Request = UNSTATED
    command: str

    @property
    def hardware(self) -> str:
        """What throughput depends on. Runners that are built alike have the same, whatever their names."""
        if self.gpus:
            names = " + ".join(sorted({gpu.name for gpu in self.gpus}))
            return f"{len(self.gpus)}× {names} with {self.host.cpu}"
        return f"{self.cores} of {self.host.cores} cores, {self.host.cpu}" if self.cores else self.host.cpu


class Run(Record, frozen=True, kw_only=True, tag="run"):
    """One process, written as soon as it ends."""

    side: str
    purpose: Purpose = "judging"
    control: bool
    """Whether it ran with the control's overrides, as a run for timing may too."""
    repeat: int
    config: dict[str, Any]
    seed: int
    patches: tuple[str, ...]
    outcome: Outcome
    reproduced: bool
    error: Error | None
    checks: tuple[Check, ...]
    stacks: tuple[Stack, ...] = ()
    remarks: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Files that the job wrote, as paths within the results folder."""
    models: tuple[str, ...] = ()
    """The sources of the checkpoints that had been built for its comparison."""
    outputs: str | None = None
    """The file with its outputs, within the results folder."""
    checkouts: tuple[Revision, ...] = ()
    lock: str | None = None
    script: str | None = None
    software: str | None = None
    """A digest of the side's code. Sides that have the same differ in nothing."""
    python: str | None = None
    packages: dict[str, str] = {}
    throughput: Throughput | None = None
    seconds: float | None = None
    peak_host_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    log: str | None = None

    @property
    def judgement(self) -> Judgement:
        return Judgement(**{name: getattr(self, name) for name in Judgement.__struct_fields__})


class Rate(Struct, frozen=True):
    value: Positive
    unit: str


class Speed(Struct, frozen=True):
    change: Literal["faster", "slower", "same", "unknown"]
    ratio: Positive
    """The side's throughput over that of `before`."""
    interval: tuple[Positive, Positive] | None = None
    pairs: Annotated[int, Meta(ge=1)] = 1


class Memory(Struct, frozen=True):
    change: Literal["more", "less", "same", "unknown"]
    ratio: Positive
    """The side's peak over that of `before`."""
    of: MemoryKind


class Growth(Struct, frozen=True):
    """Of memory, over the later half of many calls of a workload."""

    change: Literal["leak", "steady", "unknown"]
    of: MemoryKind
    bytes_per_call: float
    at_most: float
    """The most bytes in a call that the readings leave room for."""
    calls: int


class Summary(Judgement, frozen=True, kw_only=True):
    """A side's repeats taken together: the one that stands for them all, and how many failed."""

    throughput: Rate | None
    failures: int
    runs: int
    log: str | None
    kept: tuple[str, ...] = ()
    outputs: tuple[OutputChange, ...] = ()
    """Against those of `before`."""
    figures: tuple[Figure, ...] = ()
    """The medians of its runs'."""

    @property
    def way_of_failing(self) -> str:
        """Enough to tell one from another, and no more."""
        raised = [self.error.type, *(at.function for at in self.error.frames[-1:])] if self.error else []
        return ", ".join([self.outcome, *raised, *sorted(each.name for each in self.failed_checks)])


class SideResult(Summary, frozen=True, kw_only=True):
    name: str
    kind: SideKind | None = None
    verdict: Verdict | None
    expected: Verdict | None
    status: ExitStatus
    control: Summary | None
    speed: Speed | None
    memory: Memory | None = None
    is_too_large: bool = False
    """It uses more memory than `--fail-on-memory` allows."""
    peak_host_bytes: Bytes | None = None
    peak_gpu_bytes: Bytes | None = None
    """The medians of the runs on which memory is compared, or else of those on the scenario."""
    growth: tuple[Growth, ...] = ()
    """Only where a leak was suspected, or is the signature."""
    symptom: Symptom | None = None
    """Only of a side that passes under a performance signature."""
    about: str
    patches: tuple[str, ...]
    checkouts: tuple[Revision, ...] = ()
    changed_packages: dict[str, tuple[str | None, str | None]]
    """The version in `before` and in this side, wherever they differ."""
    outdated: bool = False
    """The script no longer fits the newest release's API."""
    seconds: float | None = None
    """Of all its runs together."""
    divergence: Divergence | None = None
    hunks: tuple[Hunk, ...] = ()

    @property
    def is_right(self) -> bool:
        return self.verdict in ("fixed", "unaffected")

    @property
    def peaks(self) -> dict[MemoryKind, int]:
        both = zip(MEMORY_KINDS, (self.peak_host_bytes, self.peak_gpu_bytes), strict=True)
        return {of: peak for of, peak in both if peak}

    @property
    def failed_gate(self) -> bool:
        """Its output is right, and its status comes from `--fail-on-slowdown` or `--fail-on-memory`."""
        return self.is_right and self.expected in (None, self.verdict) and bool(self.status)

    @property
    def timed(self) -> Summary:
        """Where its speed was compared: on the scenario if `before` passes it, else on any control."""
        before_passes = self.verdict in (None, "unaffected") or self.symptom
        return self if before_passes and self.outcome == "pass" and self.throughput else self.control or self

    @property
    def state(self) -> State:
        if self.outcome == "skipped":
            return State.SKIPPED
        if self.outdated:
            return State.OUTDATED
        if self.name == LATEST and self.outcome == "error" and self.log is None:
            return State.NOT_INSTALLED
        if self.failed_gate and self.is_too_large:
            return State.TOO_LARGE
        if self.failed_gate:
            return State.TOO_SLOW if self.status == Status.UNEXPECTED else State.INCONCLUSIVE
        if self.verdict:
            return State(self.verdict)
        if self.says_nothing or (self.control and self.control.says_nothing) or self.symptom == "unknown":
            return State.INCONCLUSIVE
        if self.reproduced:
            return State.REPRODUCED
        return State.PASSES if self.outcome == "pass" else State.NOT_REPRODUCED


class Sides(Mapping[str, SideResult]):
    """By name, `before` first. In JSON they are a list."""

    def __init__(self, sides: Iterable[SideResult]) -> None:
        self._by_name = {side.name: side for side in sides}
        if BEFORE not in self._by_name:
            raise ValueError(f"no side is named {BEFORE}")

    def __getitem__(self, name: str) -> SideResult:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return repr(self._by_name)


class Comparison(Record, frozen=True, kw_only=True, tag="comparison"):
    """One scenario's sides and their verdicts, written after its last run."""

    title: str
    report: str
    signature: Signature | None
    env: str
    exploring: bool
    cell: dict[str, str]
    max_slowdown: float | None = None
    max_memory: float | None = None
    is_step: bool = False
    """It was made on the way to another answer, so history leaves it out."""
    sides: Sides
    notes: tuple[str, ...]
    status: ExitStatus


class Acceptance(Struct, frozen=True, kw_only=True, tag_field="kind", tag="acceptance"):
    """Someone knows of a change, so it no longer fails the nightly."""

    format: int = FORMAT
    bug: str
    time: Time
    note: str
    series: str
    side: str
    state: str
    during: Time
    """A night within the change. Unlike its start, this outlasts a merge of older results."""
    failures: tuple[str, ...]
    """The ways in which the side had failed. Another is not accepted."""


class Nightly(Struct, frozen=True, kw_only=True, tag_field="kind", tag="nightly"):
    """What no comparison can show of a night. One is written as it begins, and one as it ends."""

    format: int = FORMAT
    time: Time
    trouble: str | None
    """Why the night as a whole needs a person. The first says that it has not finished."""
    refused: tuple[str, ...]
    """What is wrong with each config that could not be read."""


class Search(Struct, frozen=True, kw_only=True, tag_field="kind", tag="search"):
    """Written when a search ends. Each of its steps is a comparison in the same folder."""

    format: int = FORMAT
    bug: str
    time: Time
    command: str
    change: str | None = None
    """The id of the change for which a night made it."""
    found: Bisection


class Posting(Struct, frozen=True, kw_only=True, tag_field="kind", tag="posting"):
    """A webhook has been told of a change, which is known again as an acceptance's is."""

    format: int = FORMAT
    time: Time
    webhook: str
    """A digest of its address, which is a secret."""
    series: str
    side: str
    state: str
    during: Time
    failures: tuple[str, ...]
    was_open: bool


AnyRecord = Run | Comparison | Acceptance | Nightly | Search | Posting

# msgspec asks these hooks only about `Sides`.
ENCODER = msgspec.json.Encoder(enc_hook=lambda sides: list(sides.values()))
DECODER: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(
    AnyRecord, dec_hook=lambda _, listed: Sides(msgspec.convert(listed, list[SideResult]))
)
