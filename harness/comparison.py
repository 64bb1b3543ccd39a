"""The one path from a scenario to its records: build each side, run it, judge it, store it."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar, cast

import msgspec
from msgspec import structs

from harness import progress
from harness.environment.build import Environment
from harness.errors import SetupError
from harness.execution.checkpoints import Checkpoints
from harness.execution.driver import on_device
from harness.execution.leases import Busy
from harness.execution.machine import this_machine
from harness.execution.placement import Devices, hold, place
from harness.execution.shared_gpus import SharedGpu
from harness.model import (
    BEFORE,
    DECODER,
    ENCODER,
    LATEST,
    VARIABLES,
    Comparison,
    Config,
    Judgement,
    Outcome,
    Output,
    Placement,
    Run,
    Scenario,
    Side,
    Sides,
    StandIn,
    Status,
)
from harness.redaction import Secrets
from harness.running.attempt import Attempt
from harness.running.company import may_have_company
from harness.running.runner import Neighbours, Runner
from harness.running.timing import Round, plan_timing, run_round
from harness.running.tracing import Traced, is_to_be_traced, trace_sides
from harness.schedule import Planned, plan
from harness.session import Session
from harness.text import digest
from harness.verdict.judge import Judge
from harness.verdict.rules import worst
from harness.verdict.summary import notes, side_results

Stored = TypeVar("Stored", Run, Comparison)
Ready = dict[str, Environment | Judgement]
"""Each side's environment, or the reason why it cannot run."""
Amend = Callable[[Comparison], Comparison]
"""Adds to a comparison before it is stored, and after its devices are free again."""


def compare(
    scenario: Scenario,
    session: Session,
    judge: Judge | None = None,
    neighbours: Neighbours | None = None,
    amend: Amend | None = None,
) -> Comparison:
    """`judge` is for a caller that holds several comparisons to the same `before`."""
    placement = place(scenario.config, session.inventory)
    if placement.skip:
        return not_run(scenario, session, "skipped", placement.skip, placement.device)
    ready, neighbours = _build_sides(scenario, session, placement.device), neighbours or Neighbours()
    built = {name: each for name, each in ready.items() if isinstance(each, Environment)}
    with ExitStack() as held:
        devices, shared = Devices(), None
        try:
            if built:
                devices, shared = _hold(scenario, session, placement, neighbours, held)
        except Busy as error:
            return not_run(scenario, session, "skipped", f"GPUs: {error}", placement.device)
        view = held.enter_context(session.views.take(scenario.folder)) if scenario.config.uses_shell else None
        checkpoints = Checkpoints(
            list(built.values()), scenario.folder, session.cache, devices.gpus, scenario.model_copies
        )
        judge = judge or Judge(scenario.config.signature)
        recorder = _Recorder(scenario, session, placement.device, ready, devices, judge, checkpoints)
        runner = Runner(scenario, session, neighbours, recorder.id, built, devices, shared, view, checkpoints)
        _run_for_verdicts(recorder, runner)
        if scenario.timing_budget:
            with runner.undisturbed() as alone:
                _run_for_speed(recorder, alone)
        if is_to_be_traced(scenario):  # last, so that nothing that is judged or timed comes after it
            with runner.undisturbed() as alone:
                recorder.traced = trace_sides(alone, recorder.runs)
    return recorder.conclude(list(_left_out(ready)), amend)


def not_run(
    scenario: Scenario, session: Session, outcome: Outcome, reason: str, device: str = ""
) -> Comparison:
    """Record a comparison that never reached a device, or never came back from one."""
    device = device or ("cuda" if scenario.config.gpus else "cpu")
    ready: Ready = {side.name: Judgement.not_run(outcome, reason) for side in scenario.sides}
    recorder = _Recorder(scenario, session, device, ready, Devices(), Judge(scenario.config.signature))
    for side in scenario.sides:
        recorder.add(Planned(side, "judging", False, 0), None)
    return recorder.conclude(())


def _hold(
    scenario: Scenario, session: Session, placement: Placement, neighbours: Neighbours, held: ExitStack
) -> tuple[Devices, SharedGpu | None]:
    inventory, max_wait = session.inventory, scenario.config.timeout
    if placement.gpus == 1 and neighbours.seats > 1 and may_have_company(scenario):
        shared = held.enter_context(neighbours.gpus.join(inventory, neighbours.seats, max_wait))
        return replace(shared.devices, is_crowded=not scenario.timing_budget), shared
    return held.enter_context(hold(placement, inventory, max_wait)), None


def _run_for_verdicts(recorder: "_Recorder", runner: Runner) -> None:
    for group in plan(recorder.scenario, recorder.runs, recorder.outputs):
        runnable = [planned for planned in group if planned.side.name in runner.environments]
        with closing(runner.run_all(runnable)) as attempts:
            for planned in group:
                recorder.add(planned, next(attempts) if planned in runnable else None)


def _run_for_speed(recorder: "_Recorder", runner: Runner) -> None:
    for timed in plan_timing(recorder.scenario, recorder.runs):
        if isinstance(timed, Round):
            with progress.step(f"timing {recorder.scenario.bug}"):
                recorder.add_round(timed, run_round(recorder.scenario, timed, runner.run))
        else:
            recorder.add(timed, runner.run(timed))


def _build_sides(scenario: Scenario, session: Session, device: str) -> Ready:
    ready: Ready = {}
    for side in scenario.sides:
        config = scenario.config_of(side)
        if config.skip:
            ready[side.name] = Judgement.not_run("skipped", config.skip)
            continue
        try:
            environment = session.builder.build(config, side, device)
            ready[side.name] = on_device(environment, device, session.inventory)
        except SetupError as error:
            ready[side.name] = Judgement.not_run("error", str(error))
            progress.say(f"{scenario.bug} {side.name} cannot be built: {error}")
    built = [name for name, each in ready.items() if isinstance(each, Environment)]
    if scenario.request.fixes and built == [BEFORE]:
        ready[BEFORE] = Judgement.not_run("skipped", "not run, as no fix could be built or run here")
    return ready


def _left_out(ready: Ready) -> Iterator[str]:
    for name, environment in ready.items():
        if isinstance(environment, Environment):
            yield from (f"{name}: {note}" for note in environment.resolved.notes)
        if isinstance(environment, Environment) and environment.left_out:
            yield f"{name}: left out, as outside the packages under test: {', '.join(environment.left_out)}"


@dataclass
class _Recorder:
    scenario: Scenario
    session: Session
    device: str
    ready: Ready
    devices: Devices
    judge: Judge
    checkpoints: Checkpoints | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    runs: list[Run] = field(default_factory=list)
    outputs: dict[str, dict[str, Output]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    traced: Traced = field(default_factory=Traced)

    def add(self, planned: Planned, attempt: Attempt | None) -> None:
        """A side that cannot run has no attempt, and gets one record."""
        if attempt:
            self._record(planned, self._fields(planned, attempt))
        elif not (planned.control or planned.repeat):
            self._record(planned, structs.asdict(cast(Judgement, self.ready[planned.side.name])))

    def add_round(self, round_: Round, attempts: Sequence[Attempt]) -> None:
        started = zip(round_.runs, attempts, strict=False)  # it stops at a side that does not get ready
        runs = [(planned, self._fields(planned, attempt)) for planned, attempt in started]
        if troubled := [
            (planned, each) for planned, each in runs if each["outcome"] not in ("pass", "wrong")
        ]:
            planned, fields = troubled[0]
            self.notes[f"{planned.side.name} could not be timed beside the others: {fields['error']}"] = None
            # That may be a lock or a lack of memory. The bug, or a failed check, counts wherever it shows.
            runs = [
                (planned, each) for planned, each in runs if each["reproduced"] or each["outcome"] == "wrong"
            ]
        for planned, fields in runs:
            self._record(planned, fields)

    def _record(self, planned: Planned, found: dict[str, Any]) -> None:
        config = self.scenario.config_of(planned.side, planned.control)
        record = Run(
            **self._common(config),
            **found,
            side=planned.side.name,
            purpose=planned.purpose,
            control=planned.control,
            repeat=planned.repeat,
            config=msgspec.to_builtins(config),
            seed=config.seed,
            patches=tuple(self.session.folder.keep_patch(patch.text) for patch in planned.side.patches),
        )
        self.runs.append(self._store(record))

    def conclude(self, more_notes: Sequence[str], amend: Amend | None = None) -> Comparison:
        config, sides = self.scenario.config, side_results(self.scenario, self.runs, self.outputs)
        found = self.traced.divergences
        sides = Sides(structs.replace(side, divergence=found.get(name)) for name, side in sides.items())
        common = self._common(config)
        common["stand_ins"] += tuple(self._stand_ins_of_latest())
        comparison = Comparison(
            **common,
            title=config.title,
            report=config.report,
            signature=self.judge.signature,
            env=config.env,
            cell=self.scenario.cell,
            exploring=self.scenario.exploring,
            max_slowdown=config.max_slowdown,
            max_memory=config.max_memory,
            is_step=self.scenario.is_step,
            sides=sides,
            notes=(*notes(self.scenario, sides, self.runs), *more_notes, *self.notes, *self.traced.notes),
            status=worst(Status(side.status) for side in sides.values()),
        )
        return self._store(amend(comparison) if amend else comparison)

    def _stand_ins_of_latest(self) -> Iterator[StandIn]:
        shared = self.scenario.config.stand_ins_on(self.device)
        if self.scenario.on_latest and isinstance(self.ready.get(LATEST), Environment):
            for each in self.scenario.on_latest.config.stand_ins_on(self.device):
                if each not in shared:
                    yield structs.replace(each, name=f"{each.name}, on {LATEST}")

    def _store(self, record: Stored) -> Stored:
        if self._secrets.values:
            plain = self._secrets.hide_in(msgspec.json.decode(ENCODER.encode(record)))
            record = cast(Stored, DECODER.decode(msgspec.json.encode(plain)))
        self.session.folder.append(record)
        return record

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets.of(self.scenario)

    def _fields(self, planned: Planned, attempt: Attempt) -> dict[str, Any]:
        """Judge it, and return the fields of its record."""
        config = self.scenario.config_of(planned.side, planned.control)
        environment = cast(Environment, self.ready[planned.side.name])
        folder, resolved, seen = self.session.folder, environment.resolved, attempt.seen
        self.notes |= dict.fromkeys(attempt.notes)
        folder.keep(f"locks/{resolved.lock.digest}.txt", resolved.lock.text)
        for snapshot in resolved.checkouts:
            if snapshot.diff:
                folder.keep_patch(snapshot.diff)
        software = {
            "lock": resolved.lock.digest,
            "checkouts": tuple(snapshot.revision for snapshot in resolved.checkouts),
            "python": environment.python.version,
            "packages": environment.packages,
            "log": attempt.log,
            "script": self.scenario.script_digest,
            "software": self._software(planned.side, environment),
        }
        if isinstance(seen, Judgement):
            return software | structs.asdict(seen)
        if planned.is_only_timed:
            judgement = self.judge.timed_run(seen, config)
        elif not self.scenario.is_comparable(planned.side):
            judgement = self.judge.run_alone(seen, config)
        else:
            judgement = self.judge.run(seen, config, planned.side.name == BEFORE, planned.control)
        return {
            **software,
            **structs.asdict(judgement),
            "kept": tuple(attempt.kept),
            "models": tuple(self.checkpoints.used if self.checkpoints else ()),
            "outputs": self._keep_outputs(seen.outputs, f"logs/{attempt.name}.outputs.json", planned),
            "throughput": seen.throughput,
            "seconds": round(seen.seconds, 3),
            "peak_host_bytes": seen.peak_host_bytes,
            "peak_gpu_bytes": seen.peak_gpu_bytes,
        }

    def _keep_outputs(self, outputs: dict[str, Output], file: str, planned: Planned) -> str | None:
        if not outputs or planned.purpose == "timing":
            return None
        self.outputs[file] = outputs
        self.session.folder.keep(file, msgspec.json.encode(list(outputs.values())).decode())
        return file

    def _software(self, side: Side, environment: Environment) -> str:
        """A setting is a part of it, unless `before` has the same value."""
        own, base = self.scenario.config_of(side), self.scenario.config
        is_set = side.settings and own != base
        changed = [repr(each) for each in (own.parameters, own.variables)] if is_set else []
        return digest(environment.digest, *changed) if changed else environment.digest

    def _common(self, config: Config) -> dict[str, Any]:
        overridden = (key for key in sorted(self.scenario.overridden) if key.startswith(VARIABLES))
        variables = {key: config.variables[key.removeprefix(VARIABLES)] for key in overridden}
        built = self.checkpoints.stand_ins(config) if self.checkpoints else ()
        return {
            "comparison": self.id,
            "bug": self.scenario.bug,
            "time": datetime.now(UTC),
            "params": config.parameters | variables,
            "device": self.device,
            "gpus": self.devices.gpus,
            "cores": len(self.devices.cores),
            "driver": self.session.inventory.driver,
            "host": this_machine(),
            "stand_ins": (*config.stand_ins_on(self.device), *built),
            "request": self.scenario.request,
            "command": self.scenario.request.command,
        }
