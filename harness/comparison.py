"""The one path from a scenario to its records: build each side, run it, judge it, store it."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import structs

from harness import progress
from harness.environment.build import Environment
from harness.errors import SetupError
from harness.execution.checkpoints import Checkpoints
from harness.execution.description import Job
from harness.execution.driver import on_device
from harness.execution.job import run_job
from harness.execution.leases import Busy
from harness.execution.machine import this_machine
from harness.execution.placement import Devices, hold, place
from harness.execution.turns import Turns
from harness.execution.variables import withheld
from harness.execution.views import View
from harness.model import (
    BEFORE,
    DECODER,
    ENCODER,
    VARIABLES,
    Comparison,
    Config,
    Judgement,
    Outcome,
    Output,
    Run,
    Scenario,
    Side,
    Status,
)
from harness.redaction import Secrets
from harness.schedule import Planned, plan
from harness.session import Session
from harness.text import digest
from harness.timing import Round, plan_timing, run_round
from harness.verdict.judge import Judge
from harness.verdict.rules import worst
from harness.verdict.summary import notes, side_results

Stored = TypeVar("Stored", Run, Comparison)
Ready = dict[str, Environment | Judgement]
"""Each side's environment, or the reason why it cannot run."""


def compare(scenario: Scenario, session: Session, judge: Judge | None = None) -> Comparison:
    """`judge` is for a caller that holds several comparisons to the same `before`."""
    placement = place(scenario.config, session.inventory)
    if placement.skip:
        return not_run(scenario, session, "skipped", placement.skip, placement.device)
    ready, devices = _build_sides(scenario, session, placement.device), Devices()
    with ExitStack() as held:
        try:
            if any(isinstance(each, Environment) for each in ready.values()):
                devices = held.enter_context(hold(placement, session.inventory, scenario.config.timeout))
        except Busy as error:
            return not_run(scenario, session, "skipped", f"GPUs: {error}", placement.device)
        view = held.enter_context(session.views.take(scenario.folder)) if scenario.config.uses_shell else None
        judge = judge or Judge(scenario.config.signature)
        built = [each for each in ready.values() if isinstance(each, Environment)]
        checkpoints = Checkpoints(built, scenario.folder, session.cache, devices.gpus, scenario.model_copies)
        recorder = _Recorder(scenario, session, placement.device, devices, judge, view, checkpoints)
        for planned in plan(scenario, recorder.runs, recorder.outputs):
            recorder.run(planned, ready[planned.side.name])
        for timed in plan_timing(scenario, recorder.runs):
            if isinstance(timed, Round):
                recorder.run_together(timed, ready)
            else:
                recorder.run(timed, ready[timed.side.name])
    return recorder.conclude(list(_left_out(ready)))


def not_run(
    scenario: Scenario, session: Session, outcome: Outcome, reason: str, device: str = ""
) -> Comparison:
    """Record a comparison that never reached a device, or never came back from one."""
    device = device or ("cuda" if scenario.config.gpus else "cpu")
    recorder = _Recorder(scenario, session, device, Devices(), Judge(scenario.config.signature))
    for side in scenario.sides:
        recorder.run(Planned(side, "judging", False, 0), Judgement.not_run(outcome, reason))
    return recorder.conclude(())


def _build_sides(scenario: Scenario, session: Session, device: str) -> Ready:
    ready: Ready = {}
    for side in scenario.sides:
        try:
            environment = session.builder.build(scenario.config, side, device)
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
    devices: Devices
    judge: Judge
    view: View | None = None
    checkpoints: Checkpoints | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    runs: list[Run] = field(default_factory=list)
    outputs: dict[str, dict[str, Output]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    def run(self, planned: Planned, environment: Environment | Judgement) -> None:
        if isinstance(environment, Environment):
            with progress.step(f"running {self.scenario.bug} {' '.join(planned.label)}"):
                self._record(planned, self._observe(planned, environment))
        elif not (planned.control or planned.repeat):
            self._record(planned, structs.asdict(environment))

    def run_together(self, round_: Round, ready: Ready) -> None:
        def start(planned: Planned, turns: Turns) -> dict[str, Any]:
            return self._observe(planned, cast(Environment, ready[planned.side.name]), turns)

        with progress.step(f"timing {self.scenario.bug}"):
            found = run_round(self.scenario, round_, start)
        runs = list(zip(round_.runs, found, strict=True))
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

    def conclude(self, more_notes: Sequence[str]) -> Comparison:
        config, sides = self.scenario.config, side_results(self.scenario, self.runs, self.outputs)
        comparison = Comparison(
            **self._common(config),
            title=config.title,
            report=config.report,
            signature=self.judge.signature,
            env=config.env,
            cell=self.scenario.cell,
            exploring=self.scenario.exploring,
            max_slowdown=config.max_slowdown,
            max_memory=config.max_memory,
            sides=sides,
            notes=(*notes(self.scenario, sides, self.runs), *more_notes, *self.notes),
            status=worst(Status(side.status) for side in sides.values()),
        )
        return self._store(comparison)

    def _store(self, record: Stored) -> Stored:
        if self._secrets.values:
            plain = self._secrets.hide_in(msgspec.json.decode(ENCODER.encode(record)))
            record = cast(Stored, DECODER.decode(msgspec.json.encode(plain)))
        self.session.folder.append(record)
        return record

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets.of(self.scenario)

    def _observe(
        self, planned: Planned, environment: Environment, turns: Turns | None = None
    ) -> dict[str, Any]:
        """Run the script, and return the fields of its record."""
        config = self.scenario.config_of(planned.side, planned.control)
        folder, resolved = self.session.folder, environment.resolved
        name = f"{self.scenario.bug}.{'.'.join(planned.label)}.{self.id[:8]}"
        log = f"logs/{name}.log"
        folder.keep(f"locks/{resolved.lock.digest}.txt", resolved.lock.text)
        for snapshot in resolved.checkouts:
            if snapshot.diff:
                folder.keep_patch(snapshot.diff)
        software = {
            "lock": resolved.lock.digest,
            "checkouts": tuple(snapshot.revision for snapshot in resolved.checkouts),
            "python": environment.python.version,
            "packages": environment.packages,
            "log": log,
            "script": self.scenario.script_digest,
            "software": self._software(planned.side, environment),
        }
        job = Job(
            self.scenario, config, environment, self.devices, self.session.closed, self.view, self._secrets
        )
        job = replace(job, watches=planned.purpose == "growth")
        self._note_withheld_variables(job)
        kept: list[str] = []
        beside_script = self._beside_script()
        try:
            models = self.checkpoints.paths(config.shrunk.values(), config) if self.checkpoints else {}
            seen = run_job(
                replace(job, checkpoints=self.checkpoints, models=models, turns=turns),
                self.session.preloaders,
                folder.path / log,
                lambda files: kept.extend(self._keep(files, f"kept/{name}", planned)),
            )
        except SetupError as error:
            return software | structs.asdict(Judgement.not_run("error", str(error)))
        if left := sorted(self._beside_script() - beside_script):
            self.notes[
                f"{planned.side.name} left {', '.join(left[:3])} beside the script, and later runs see it"
            ] = None
        judgement = self.judge.run(seen, config, planned.side.name == BEFORE, planned.control)
        return {
            **software,
            **structs.asdict(judgement),
            "kept": tuple(kept),
            "models": tuple(self.checkpoints.used if self.checkpoints else ()),
            "outputs": self._keep_outputs(seen.outputs, f"logs/{name}.outputs.json", planned),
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

    def _beside_script(self) -> set[str]:
        """A script runs from its own path, so this is state that sides can share."""
        script = None if self.view else self.scenario.script
        names = {path.name for path in script.parent.glob("[!._]*")} if script else set()
        return names - set(self.session.folder.path.absolute().parts)

    def _software(self, side: Side, environment: Environment) -> str:
        """A setting is a part of it, unless `before` has the same value."""
        own, base = self.scenario.config_of(side), self.scenario.config
        changed = [repr(each) for each in (own.parameters, own.variables)] if own != base else []
        return digest(environment.digest, *changed) if changed else environment.digest

    def _note_withheld_variables(self, job: Job) -> None:
        if names := withheld(self.scenario.users_variables, dict(job.startup.variables), self.scenario.code):
            how = f"{VARIABLES}{names[0]}=VALUE"
            self.notes[f"not passed to the job: your {', '.join(names)}; to set one, add {how}"] = None

    def _keep(self, files: Iterable[tuple[Path, Path]], under: str, planned: Planned) -> Iterator[str]:
        """Up to `keep_mb` of what a run wrote."""
        config = self.scenario.config
        if not config.keep or planned.purpose == "timing":
            return
        room, found = config.keep_mb * 1e6, dict(files)
        for name, path in found.items():
            if (size := path.stat().st_size) > room:
                self.notes[f"{planned.side.name}: {name} was not kept, as keep_mb is {config.keep_mb:g}"] = (
                    None
                )
                continue
            room -= size
            self.session.folder.keep_file(f"{under}/{name}", path.read_bytes())
            yield f"{under}/{name}"
        if not found:
            self.notes[f"{planned.side.name}: it wrote no file like {', '.join(config.keep)} to keep"] = None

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
