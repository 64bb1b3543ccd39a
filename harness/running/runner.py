"""When and where each job of a comparison runs: alone, beside its other sides, or on a shared GPU."""

import math
from collections.abc import Generator, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue

from harness import progress
from harness.environment.build import Environment
from harness.errors import SetupError
from harness.execution.checkpoints import Checkpoints
from harness.execution.description import Job
from harness.execution.placement import Devices, spare_cores
from harness.execution.shared_gpus import SharedGpu, SharedGpus
from harness.execution.turns import Turns
from harness.execution.views import View
from harness.model import Judgement, Observation, Scenario
from harness.redaction import Secrets
from harness.running.attempt import Attempt, attempt, with_models
from harness.running.company import Experience, may_run_side_by_side
from harness.schedule import Planned
from harness.session import Session

_MOST_CONTROLS = 200


@dataclass(frozen=True)
class Neighbours:
    """The comparisons that were launched together on this machine."""

    seats: int = 1
    """How many of them may share a GPU."""
    lanes: int = 1
    """How many jobs each may run at once without a GPU."""
    gpus: SharedGpus = field(default_factory=SharedGpus)
    experience: Experience = field(default_factory=Experience)
    controls: dict[Hashable, Attempt] = field(default_factory=dict)
    """A control often sets the very key that is swept, so many cells have the same one."""


@dataclass(frozen=True)
class Runner:
    scenario: Scenario
    session: Session
    neighbours: Neighbours
    comparison: str
    environments: dict[str, Environment]
    devices: Devices
    shared: SharedGpu | None
    view: View | None
    checkpoints: Checkpoints

    def run(self, planned: Planned, turns: Turns | None = None) -> Attempt:
        if not (planned.purpose == "control" and self.scenario.cell and not self.scenario.timing_budget):
            return self._run(planned, turns)
        job, controls = self._job(planned), self.neighbours.controls
        key = self.scenario.bug, *planned.label, job.environment.digest, repr(job.config)
        found = controls.get(key) or self._run(planned, turns)
        if found.at_first_sight(job).outcome in ("pass", "wrong"):
            if len(controls) >= _MOST_CONTROLS:
                controls.clear()
            controls[key] = found
        return found

    def run_all(self, runs: Sequence[Planned]) -> Generator[Attempt, None, None]:
        """Side by side where cores are free, and in their order either way."""
        may = self.devices.cores and may_run_side_by_side(self.scenario)
        lanes = min(self.neighbours.lanes, len(runs)) if may else 1
        with spare_cores(self.devices, lanes - 1) as spare:
            if not spare:
                yield from map(self.run, runs)
                return
            results = self._side_by_side(runs, [self.devices, *spare])
            for planned in runs:
                found = next(results)
                if not self._is_believed(planned, found):
                    results = iter(list(results))  # the others must end before it can be alone
                    found = self._again_alone(planned, found)
                yield found

    @contextmanager
    def undisturbed(self) -> Iterator["Runner"]:
        """One that has the device to itself from run to run."""
        if self.shared:
            with self.shared.admit(lambda: math.inf):
                yield replace(self, shared=None)
        else:
            yield self

    def _run(self, planned: Planned, turns: Turns | None = None) -> Attempt:
        if not self.shared:
            return self._attempt(planned, turns)
        with suppress(SetupError):  # the attempt meets it again, and records it
            job = with_models(self._job(planned))
            self.session.preloaders.warm(job.startup, job.environment.patched, job.config.timeout)
        with self.shared.admit(lambda: self._gpu_bytes_needed(planned)) as is_alone:
            found = self._attempt(planned)
            if is_alone:
                return self._learn_from(planned, found)
        if isinstance(found.seen, Observation):  # both are partly the others' doing
            found.seen.throughput = found.seen.peak_gpu_bytes = None
        return found if self._is_believed(planned, found) else self._again_alone(planned, found)

    def _gpu_bytes_needed(self, planned: Planned) -> float:
        if self.scenario.timing_budget:
            return math.inf
        return self.neighbours.experience.gpu_bytes_needed(self.scenario, planned.side)

    def _side_by_side(self, runs: Sequence[Planned], lanes: Sequence[Devices]) -> Iterator[Attempt]:
        free: SimpleQueue[Devices] = SimpleQueue()
        for lane in lanes:
            free.put(lane)

        def run(planned: Planned) -> Attempt:
            lane = free.get()
            try:
                return replace(self, devices=lane)._run(planned)
            finally:
                free.put(lane)

        with ThreadPool(len(lanes)) as pool:
            for started in [pool.apply_async(copy_context().run, (run, planned)) for planned in runs]:
                yield started.get()

    def _again_alone(self, planned: Planned, first: Attempt) -> Attempt:
        with self.undisturbed():
            # While it waited, another cell may have shown the same failure alone.
            if self._is_believed(planned, first):
                return first
            found = self._learn_from(planned, self._attempt(planned, label="alone"))
        was, now = (self.at_first_sight(planned, each).outcome for each in (first, found))
        if was != now:
            name = " ".join(planned.label)
            found.notes.append(f"{name} ended in {was} beside other runs, and in {now} alone, which counts")
        return found

    def _is_believed(self, planned: Planned, found: Attempt) -> bool:
        judgement = self.at_first_sight(planned, found)
        return self.neighbours.experience.believes(self.scenario, planned.side, judgement)

    def _learn_from(self, planned: Planned, found: Attempt) -> Attempt:
        peak = found.seen.peak_gpu_bytes if isinstance(found.seen, Observation) else None
        judgement = self.at_first_sight(planned, found)
        self.neighbours.experience.learn(self.scenario, planned.side, judgement, peak)
        return found

    def at_first_sight(self, planned: Planned, found: Attempt) -> Judgement:
        return found.at_first_sight(self._job(planned))

    def _attempt(self, planned: Planned, turns: Turns | None = None, label: str = "") -> Attempt:
        bug, words = self.scenario.bug, [*planned.label, *label.split()]
        job, name = replace(self._job(planned), turns=turns), ".".join([bug, *words, self.comparison[:8]])
        with nullcontext() if turns else progress.step(f"running {bug} {' '.join(words)}"):
            return attempt(job, planned, name, self.session)

    def _job(self, planned: Planned) -> Job:
        return Job(
            self.scenario,
            self.scenario.config_of(planned.side, planned.control),
            self.environments[planned.side.name],
            self.devices,
            self.session.closed,
            self.view,
            Secrets.of(self.scenario),
            self.checkpoints,
            is_only_timed=planned.is_only_timed,
            watches=planned.purpose == "growth",
            is_traced=planned.is_traced,
        )
