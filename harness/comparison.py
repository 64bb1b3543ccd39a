"""The one path from a scenario to its records: build each side, run it, judge it, store it."""

import os
import shlex
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

import msgspec
from msgspec import structs

from harness import progress
from harness.environment.build import Builder, Environment
from harness.environment.cache import Cache
from harness.errors import SetupError
from harness.execution.gpus import discover
from harness.execution.job import Job, run_job
from harness.execution.leases import Busy
from harness.execution.placement import Devices, Placement, hold, place
from harness.execution.servers import Servers
from harness.files import digest
from harness.results.folder import ResultsFolder
from harness.results.records import Comparison, Run, this_host
from harness.results.summary import notes, side_results
from harness.scenario.resolve import Scenario, parameters
from harness.scenario.schema import BEFORE, Config, Outcome, Signature
from harness.scenario.sides import Side
from harness.schedule import judging_runs, timing_runs
from harness.verdict.outcome import Finding, judge_run, signature_from
from harness.verdict.rules import Status, worst
from harness.verdict.tracebacks import Error


class Workbench:
    """What the comparisons of one invocation share: built environments, fork servers and a results folder."""

    def __init__(self, folder: ResultsFolder) -> None:
        self.folder, self.servers, self.cache = folder, Servers(), Cache()
        self.builder = Builder(self.cache)

    def close(self) -> None:
        self.servers.close()
        self.cache.close()


def compare_all(
    scenarios: Iterable[Scenario], bench: Workbench, at_once: int | None = None
) -> Iterator[Comparison]:
    """Side by side, as far as leases on GPUs and cores allow. The results come in the order given."""
    at_once = at_once or len(discover().gpus) or len(os.sched_getaffinity(0))
    pending: deque[AsyncResult[Comparison]] = deque()
    # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
    with ThreadPool(at_once) as pool:
        for scenario in scenarios:
            pending.append(pool.apply_async(compare, (scenario, bench)))
            while pending and (pending[0].ready() or len(pending) > 8 * at_once):
                yield pending.popleft().get()
        while pending:
            yield pending.popleft().get()


def compare(scenario: Scenario, bench: Workbench) -> Comparison:
    placement = place(scenario.config, discover())
    ready = _environments(scenario, bench.builder, placement)
    with ExitStack() as held:
        devices = Devices()
        try:
            if any(isinstance(each, Environment) for each in ready.values()):
                devices = held.enter_context(hold(placement, scenario.config.timeout))
        except Busy as error:
            ready = _environments(scenario, bench.builder, replace(placement, skip=f"GPUs: {error}"))
        recorder = _Recorder(scenario, bench, placement.device, devices, scenario.config.signature)
        for side, config, repeat in judging_runs(scenario):
            recorder.run(side, ready[side.name], config, repeat)
        for side, config, repeat in timing_runs(scenario, recorder.runs):
            recorder.run(side, ready[side.name], config, repeat)
    return recorder.conclude(list(_left_out(ready)))


def not_run(scenario: Scenario, bench: Workbench, outcome: Outcome, reason: str) -> Comparison:
    """Record a comparison that never reached a device, or never came back from one."""
    finding = Finding(
        outcome=outcome, error=Error("Skipped" if outcome == "skipped" else "SetupError", reason)
    )
    recorder = _Recorder(
        scenario, bench, "cuda" if scenario.config.gpus else "cpu", Devices(), scenario.config.signature
    )
    for side in scenario.sides:
        recorder.run(side, finding, scenario.config, 0)
    return recorder.conclude(())


def _environments(
    scenario: Scenario, builder: Builder, placement: Placement
) -> dict[str, Environment | Finding]:
    """Each side's environment, or the reason why it cannot run."""
    if placement.skip:
        skipped = Finding(outcome="skipped", error=Error("Skipped", placement.skip))
        return {side.name: skipped for side in scenario.sides}
    ready: dict[str, Environment | Finding] = {}
    for side in scenario.sides:
        try:
            ready[side.name] = builder.build(scenario, side)
        except SetupError as error:
            ready[side.name] = _setup_failed(error)
    return ready


def _setup_failed(error: SetupError) -> Finding:
    return Finding(outcome="error", error=Error("SetupError", str(error)))


def _left_out(ready: dict[str, Environment | Finding]) -> Iterator[str]:
    for name, environment in ready.items():
        if isinstance(environment, Environment) and environment.left_out:
            yield f"{name}: left out, as outside the packages under test: {', '.join(environment.left_out)}"


@dataclass
class _Recorder:
    scenario: Scenario
    bench: Workbench
    device: str
    devices: Devices
    signature: Signature | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    runs: list[Run] = field(default_factory=list)
    first_names: dict[bool, tuple[list[str], set[str]]] = field(default_factory=dict)
    """The checks that `before` began and the tests that it skipped, by whether on the control."""

    def run(self, side: Side, environment: Environment | Finding, config: Config, repeat: int) -> None:
        control = config is self.scenario.control
        measured: dict[str, Any] = {}
        if isinstance(environment, Finding):
            if control or repeat:
                return
            finding = environment
        else:
            label = [self.scenario.bug, side.name, *["control"] * control, *[str(repeat + 1)] * bool(repeat)]
            with progress.step(f"running {' '.join(label)}"):
                job = Job(self.scenario, config, environment, self.devices)
                finding, measured = self._observe(side, job, f"logs/{'.'.join(label)}.{self.id[:8]}.log")
        for patch in side.patches:
            self.bench.folder.keep(f"patches/{patch.digest}.patch", patch.text)
        record = Run(
            **self._common(config, side.arguments),
            **structs.asdict(finding),
            **measured,
            side=side.name,
            control=control,
            repeat=repeat,
            config=msgspec.to_builtins(config),
            seed=config.seed,
            patches=tuple(patch.digest for patch in side.patches),
        )
        self.bench.folder.append(record)
        self.runs.append(record)

    def conclude(self, more_notes: Sequence[str]) -> Comparison:
        config, sides = self.scenario.config, side_results(self.scenario, self.runs)
        arguments = [word for side in self.scenario.sides for word in side.arguments]
        comparison = Comparison(
            **self._common(config, arguments),
            title=config.title,
            report=config.report,
            signature=self.signature,
            env=config.env,
            cell=self.scenario.cell,
            exploring=self.scenario.exploring,
            sides=sides,
            notes=(*notes(sides), *more_notes),
            status=worst(Status(side.status) for side in sides),
        )
        self.bench.folder.append(comparison)
        return comparison

    def _observe(self, side: Side, job: Job, log: str) -> tuple[Finding, dict[str, Any]]:
        environment = job.environment
        self.bench.folder.keep(f"locks/{environment.lock.digest}.txt", environment.lock.text)
        measured: dict[str, Any] = {
            "lock": environment.lock.digest,
            "python": environment.python.version,
            "packages": environment.packages,
            "log": log,
            "script": self._script_digest,
        }
        try:
            seen = run_job(job, self.bench.servers, self.bench.folder.path / log)
        except SetupError as error:
            return _setup_failed(error), measured
        control = job.config is self.scenario.control
        events = seen.events
        begun, declined = self.first_names.setdefault(
            control, ([*events.checks, *events.expected], set(events.declined))
        )
        # A side that leaves out one of the checks of `before` has not passed it.
        required = [*begun, *(set(events.declined) - declined)]

        def judge() -> Finding:
            config = (
                job.config if job.config.signature else structs.replace(job.config, signature=self.signature)
            )
            return judge_run(seen, config, self.scenario.script, required)

        if self.signature is None and side.name == BEFORE and not control:
            self.signature = signature_from(judge())
        return judge(), {
            **measured,
            "throughput": seen.events.throughput,
            "seconds": round(seen.seconds, 3),
            "peak_host_bytes": seen.peak_host_bytes,
            "peak_gpu_bytes": seen.peak_gpu_bytes,
        }

    @cached_property
    def _script_digest(self) -> str:
        script = self.scenario.script
        beside = script.parent.glob("*.py") if script.parent.parent in self.scenario.import_paths else ()
        return digest(*(path.read_bytes().hex() for path in sorted({script, *beside}) if path.is_file()))

    def _common(self, config: Config, arguments: Sequence[str]) -> dict[str, Any]:
        return {
            "comparison": self.id,
            "bug": self.scenario.bug,
            "time": datetime.now(UTC),
            "params": parameters(config),
            "device": self.device,
            "gpus": self.devices.gpus,
            "cores": len(self.devices.cores),
            "driver": discover().driver,
            "host": this_host(),
            "stand_ins": config.stand_ins_on(self.device),
            "command": shlex.join((*self.scenario.command, *arguments)),
        }
