"""The runs of `--trace`. They get no record, so no verdict, speed or memory figure can depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import structs

from harness.model import BEFORE, BisectRequest, Divergence, Observation, Outcome, Run, Scenario, Side, Trace
from harness.running.runner import Runner
from harness.schedule import Planned
from harness.verdict.divergence import find_divergence, first_not_finite

_RUNS_OF_BEFORE = 3  # two may agree by chance, as where a layer is dropped at random
_RAN_TO_THE_END = ("pass", "wrong")


@dataclass
class Traced:
    divergences: dict[str, Divergence] = field(default_factory=dict)
    not_finite: dict[str, Divergence] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def is_to_be_traced(scenario: Scenario) -> bool:
    return scenario.is_traced and not (scenario.is_step or isinstance(scenario.request, BisectRequest))


def trace_sides(runner: Runner, judged: Sequence[Run]) -> Traced:
    """On the scenario, and on the control if `before` stopped before anything differed."""
    scenario, found = runner.scenario, Traced()
    ran = {run.side for run in judged if not run.control and run.outcome not in ("error", "skipped")}
    found.notes += (
        f"{side.name}: not traced, as it did not run" for side in scenario.sides if side.name not in ran
    )
    if BEFORE not in ran:
        return found
    others = [side for side in scenario.sides[1:] if side.name in ran and scenario.is_comparable(side)]
    _Tracing(runner, judged, False, found).compare(others)
    others = [side for side in others if side.name not in found.divergences]
    stops = any(
        run.outcome not in _RAN_TO_THE_END for run in judged if run.side == BEFORE and not run.control
    )
    if scenario.control and others and stops:
        _Tracing(runner, judged, True, found).compare(others)
    for name, first in found.not_finite.items():
        if differs := found.divergences.get(name):
            first = structs.replace(
                differs, detail=f"{differs.detail}; {first.detail}", not_finite=first.module
            )
        found.divergences[name] = first
    return found


@dataclass
class _Tracing:
    runner: Runner
    judged: Sequence[Run]
    on_control: bool
    found: Traced

    def compare(self, others: Sequence[Side]) -> None:
        before = self.runner.scenario.sides[0]
        befores = [self._run(before)]
        if not others:
            self._note(
                before, f"{len(befores[0].calls):,} calls were traced, with no side to compare them to"
            )
        for side in others:
            trace = self._run(side)
            finding = find_divergence(befores, trace)
            # Before a module is named, `before` must show that it gives the same again.
            while isinstance(finding, Divergence) and len(befores) < _RUNS_OF_BEFORE:
                befores.append(self._run(before, len(befores)))
                finding = find_divergence(befores, trace)
            if isinstance(finding, Divergence):
                self.found.divergences[side.name] = self._marked(finding)
            else:
                self._note(side, finding)

    def _run(self, side: Side, repeat: int = 0) -> Trace:
        planned = Planned(side, "judging", self.on_control, repeat, is_traced=True)
        attempt = self.runner.run(planned)
        trace = attempt.seen.trace if isinstance(attempt.seen, Observation) else Trace()
        outcome = self.runner.at_first_sight(planned, attempt).outcome
        own = (run for run in self.judged if (run.side, run.control) == (side.name, self.on_control))
        if _ending(outcome) not in {_ending(run.outcome) for run in own}:
            self._note(side, f"its traced run ended in {outcome}, unlike those that count; see {attempt.log}")
        if not repeat and (first := first_not_finite(trace)):
            self.found.not_finite.setdefault(side.name, self._marked(first))
        return trace

    def _marked(self, found: Divergence) -> Divergence:
        return structs.replace(found, detail=self._placed(found.detail), on_control=self.on_control)

    def _note(self, side: Side, words: str) -> None:
        self.found.notes.append(f"{side.name}: {self._placed(words)}")

    def _placed(self, words: str) -> str:
        return f"on the control, {words}" if self.on_control else words


def _ending(outcome: Outcome) -> Outcome:
    """A run that passes at first sight may yet be wrong, once it is held to what `before` did."""
    return "pass" if outcome in _RAN_TO_THE_END else outcome
