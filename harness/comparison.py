"""The one path from a scenario to its records: build each side, run it, judge it, store it."""

import shlex
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import structs

from harness import progress
from harness.environment.build import Builder, Environment
from harness.errors import SetupError
from harness.execution.gpus import Gpu, discover
from harness.execution.job import Job, run_job
from harness.execution.placement import Placement, lease, place
from harness.results.folder import ResultsFolder
from harness.results.records import Comparison, Run, this_host
from harness.results.summary import notes, side_results
from harness.scenario.resolve import Scenario, parameters
from harness.scenario.schema import BEFORE, Config
from harness.scenario.sides import Side
from harness.verdict.outcome import Finding, judge_run
from harness.verdict.rules import Status, worst
from harness.verdict.tracebacks import Error


def compare(scenario: Scenario, builder: Builder, folder: ResultsFolder) -> Comparison:
    placement = place(scenario.config, discover())
    ready = _environments(scenario, builder, placement)
    runnable = any(isinstance(each, Environment) for each in ready.values())
    with lease(placement.gpus if runnable else 0, discover()) as gpus:
        recorder = _Recorder(scenario, folder, placement.device, gpus)
        for repeat in range(scenario.config.repeats):
            for config in filter(None, (scenario.config, scenario.control)):
                for side in scenario.sides:
                    recorder.run(side, ready[side.name], config, repeat)
    return recorder.conclude(list(_left_out(ready)))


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
    folder: ResultsFolder
    device: str
    gpus: tuple[Gpu, ...]
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    runs: list[Run] = field(default_factory=list)
    checks_of_before: dict[bool, list[str]] = field(default_factory=dict)
    """By whether it is the control. A side that stops reporting one of them has not passed it."""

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
                job = Job(self.scenario, config, environment, self.gpus)
                finding, measured = self._observe(job, f"logs/{'.'.join(label)}.{self.id[:8]}.log")
        for patch in side.patches:
            self.folder.keep(f"patches/{patch.digest}.patch", patch.text)
        record = Run(
            **self._common(config, side.arguments or ("--side", BEFORE)),
            **structs.asdict(finding),
            **measured,
            side=side.name,
            control=control,
            repeat=repeat,
            config=msgspec.to_builtins(config),
            seed=config.seed,
            patches=tuple(patch.digest for patch in side.patches),
        )
        self.folder.append(record)
        self.runs.append(record)

    def conclude(self, more_notes: Sequence[str]) -> Comparison:
        config, sides = self.scenario.config, side_results(self.scenario, self.runs)
        arguments = [word for side in self.scenario.sides for word in side.arguments]
        comparison = Comparison(
            **self._common(config, arguments),
            title=config.title,
            report=config.report,
            env=config.env,
            exploring=self.scenario.exploring,
            sides=sides,
            notes=(*notes(sides), *more_notes),
            status=worst(Status(side.status) for side in sides),
        )
        self.folder.append(comparison)
        return comparison

    def _observe(self, job: Job, log: str) -> tuple[Finding, dict[str, Any]]:
        environment = job.environment
        self.folder.keep(f"locks/{environment.lock.digest}.txt", environment.lock.text)
        measured: dict[str, Any] = {
            "lock": environment.lock.digest,
            "python": environment.python.version,
            "packages": environment.packages,
            "log": log,
        }
        try:
            seen = run_job(job, self.folder.path / log)
        except SetupError as error:
            return _setup_failed(error), measured
        required = self.checks_of_before.setdefault(
            job.config is self.scenario.control, [*seen.events.checks]
        )
        return judge_run(seen, job.config, self.scenario.script, required), {
            **measured,
            "throughput": seen.events.throughput,
            "seconds": round(seen.seconds, 3),
            "peak_host_bytes": seen.peak_host_bytes,
            "peak_gpu_bytes": seen.peak_gpu_bytes,
        }

    def _common(self, config: Config, arguments: Sequence[str]) -> dict[str, Any]:
        return {
            "comparison": self.id,
            "bug": self.scenario.bug,
            "time": datetime.now(UTC),
            "params": parameters(config),
            "device": self.device,
            "gpus": self.gpus,
            "driver": discover().driver,
            "host": this_host(),
            "stand_ins": config.stand_ins_on(self.device),
            "command": shlex.join((*self.scenario.command, *arguments)),
        }
