"""The stored format. docs/results.md describes it. Fields may be added, with a default."""

import os
import platform
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from harness.execution.events import Check, Throughput
from harness.execution.gpus import Gpu
from harness.scenario.schema import LATEST, Outcome, Signature, StandIn, Verdict
from harness.verdict.rules import Status
from harness.verdict.speed import Speed
from harness.verdict.tracebacks import Error

FORMAT = 1

Time = Annotated[datetime, Meta(tz=True)]
ExitStatus = Annotated[int, Meta(ge=min(Status).value, le=max(Status).value)]


class Host(Struct, frozen=True):
    name: str
    system: str
    cpu: str
    cores: int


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
    host: Host
    stand_ins: tuple[StandIn, ...]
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
    control: bool
    repeat: int
    config: dict[str, Any]
    seed: int
    patches: tuple[str, ...]
    outcome: Outcome
    reproduced: bool
    error: Error | None
    checks: tuple[Check, ...]
    lock: str | None = None
    script: str | None = None
    python: str | None = None
    packages: dict[str, str] = {}
    throughput: Throughput | None = None
    seconds: float | None = None
    peak_host_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    log: str | None = None


class Rate(Struct, frozen=True):
    value: float
    unit: str


class Summary(Struct, frozen=True, kw_only=True):
    """A side's repeats taken together: the most telling one, and how many failed."""

    outcome: Outcome
    reproduced: bool
    error: Error | None
    checks: tuple[Check, ...]
    throughput: Rate | None
    failures: int
    runs: int
    log: str | None


class SideResult(Summary, frozen=True, kw_only=True):
    name: str
    verdict: Verdict | None
    expected: Verdict | None
    status: ExitStatus
    control: Summary | None
    speed: Speed | None
    about: str
    patches: tuple[str, ...]
    changed_packages: dict[str, tuple[str | None, str | None]]
    """The version in `before` and in this side, wherever they differ."""
    outdated: bool = False
    """The script no longer fits the newest release's API."""

    @property
    def failed_gate(self) -> bool:
        """Its output is right, and its status comes from `--fail-on-slowdown`."""
        right = self.verdict in ("fixed", "unaffected") and self.expected in (None, self.verdict)
        return right and bool(self.status)

    @property
    def timed(self) -> Summary:
        """Where its speed was compared: on the scenario if `before` passes it, else on any control."""
        unaffected = self.verdict in (None, "unaffected") and self.outcome == "pass" and self.throughput
        return self if unaffected else self.control or self

    @property
    def state(self) -> str:
        """One word for how it went: the verdict, unless that would mislead or there is none."""
        endings = [each for each in (self, self.control) if each and not each.reproduced]
        if self.outcome == "skipped":
            return "skipped"
        if self.outdated:
            return "outdated"
        if self.name == LATEST and self.outcome == "error" and self.log is None:
            return "not-installed"
        if self.verdict is None:
            if any(each.outcome in ("oom", "timeout", "error", "skipped") for each in endings):
                return "inconclusive"
            return (
                "reproduced" if self.reproduced else "passes" if self.outcome == "pass" else "not-reproduced"
            )
        if self.failed_gate:
            return "too-slow" if self.status == Status.UNEXPECTED else "inconclusive"
        return self.verdict


class Comparison(Record, frozen=True, kw_only=True, tag="comparison"):
    """One scenario's sides and their verdicts, written after its last run."""

    title: str
    report: str
    signature: Signature | None
    env: str
    exploring: bool
    cell: dict[str, str]
    sides: Annotated[tuple[SideResult, ...], Meta(min_length=1)]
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


@cache
def this_host() -> Host:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    system = f"{platform.system()} {platform.release()}"
    return Host(platform.node(), system, cpu or platform.machine(), len(os.sched_getaffinity(0)))
