"""The order of the runs that judge. Sides take turns, so that a drift in speed meets them alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from harness.model import BEFORE, Ailment, Purpose, Run, Scenario, Side
from harness.verdict.growth import is_suspect
from harness.verdict.memory import memory_status
from harness.verdict.outputs import Outputs, changes_of, must_stay
from harness.verdict.rules import may_be_luck
from harness.verdict.summary import (
    changes_what_was_right,
    is_lost_watch,
    is_weighed_on_control,
    memory_of,
    runs_by_side,
)
from harness.verdict.symptoms import MOST_RUNS, RUNS, Finding, find_symptom

T = TypeVar("T")

_STEADY_RUNS = 6  # where a difference decides the verdict; elsewhere two will do
_MORE_RUNS_FOR_MEMORY = 2


class Planned(NamedTuple):
    side: Side
    purpose: Purpose
    control: bool
    repeat: int
    is_only_timed: bool = False
    """Its side has passed the checks, so the script may leave them out."""
    is_traced: bool = False
    """It is made only for its trace, and is neither judged nor recorded."""

    @property
    def label(self) -> list[str]:
        words = (
            self.side.name,
            "control" if self.control else "",
            "again" if self.purpose == "steadiness" else "",
            "growth" if self.purpose == "growth" else "",
            "trace" if self.is_traced else "",
            str(self.repeat + 1) if self.repeat else "",
        )
        return [word for word in words if word]


def plan(scenario: Scenario, done: Sequence[Run], outputs: Outputs) -> Iterator[list[Planned]]:
    """Groups that may run side by side. The caller adds each to `done` and `outputs` before the next."""
    runs = judging_runs(scenario)
    # A signature is learnt only from a run that nothing else can have made fail.
    yield from [runs] if scenario.config.signature else [runs[:1], runs[1:]]
    yield from ([run] for run in _further_runs(scenario, done, outputs))


def _further_runs(scenario: Scenario, done: Sequence[Run], outputs: Outputs) -> Iterator[Planned]:
    yield from _runs_for_steadiness(scenario, done, outputs)
    yield from _runs_against_luck(scenario, done)
    yield from _runs_for_memory(scenario, done)
    yield from _runs_for_growth(scenario, done)
    yield from _runs_for_symptoms(scenario, done, outputs)
    yield from _runs_for_gain_on_control(scenario, done, outputs)


def judging_runs(scenario: Scenario) -> list[Planned]:
    purposes: list[Purpose] = ["judging", "control"] if scenario.control else ["judging"]
    runs = [
        Planned(side, purpose, purpose == "control", repeat)
        for repeat in range(scenario.config.repeats)
        for purpose in purposes
        for side in in_turn(scenario.sides, repeat)
    ]
    if scenario.config.signature is None:  # it is still to be learnt from `before`
        runs.sort(key=lambda run: run.side.name != BEFORE)
    return runs


def _runs_for_steadiness(scenario: Scenario, done: Sequence[Run], outputs: Outputs) -> Iterator[Planned]:
    """Before an output is said to differ, `before` must show that it gives the same one again."""
    for control in (False, True):
        for repeat in range(scenario.config.repeats, _STEADY_RUNS):
            differing = [
                side
                for side in filter(scenario.is_comparable, scenario.sides)
                if any(each.change == "differs" for each in changes_of(side, control, done, outputs))
            ]
            if not any(repeat == 1 or must_stay(scenario, side, control, done) for side in differing):
                break
            yield Planned(scenario.sides[0], "steadiness", control, repeat)


def _runs_against_luck(scenario: Scenario, done: Sequence[Run]) -> Iterator[Planned]:
    for repeat in range(scenario.config.repeats, scenario.config.max_repeats):
        runs = runs_by_side(done)
        unsure = [side for side in scenario.sides[1:] if may_be_luck(runs[BEFORE], runs[side.name])]
        if not unsure:
            return
        for side in in_turn([scenario.sides[0], *unsure], repeat):
            yield Planned(side, "judging", False, repeat)


def _runs_for_memory(scenario: Scenario, done: Sequence[Run]) -> Iterator[Planned]:
    """One peak may be chance, so a side fails the gate only after several."""
    if (limit := scenario.config.max_memory) is None:
        return
    control = is_weighed_on_control(done)
    failed = {run.side for run in done if run.outcome != "pass"}
    others = filter(scenario.is_comparable, scenario.sides[1:])
    found = [(side, memory_of(side.name, done)) for side in others if side.name not in failed]
    over = [side for side, memory in found if memory and memory_status(memory, limit)]
    first = _next_repeat(done, control)
    for repeat in range(first, first + _MORE_RUNS_FOR_MEMORY) if over else ():
        for side in in_turn([scenario.sides[0], *over], repeat):
            yield Planned(side, "control" if control else "judging", control, repeat)


def _runs_for_growth(scenario: Scenario, done: Sequence[Run]) -> Iterator[Planned]:
    """A leak needs many calls to show. They get a run of their own, so that no peak depends on them."""
    ailment = scenario.config.ailment
    if not (ailment or scenario.timing_budget):
        return
    repeat = 1 + max(run.repeat for run in done)
    for side in scenario.sides:
        own = [run for run in done if run.side == side.name]
        # Where `before` fails, its control shows what a side's growth should be set against.
        control = any(run.outcome != "pass" for run in own if not run.control)
        if (control and (ailment or side.name != BEFORE)) or any(run.purpose == "growth" for run in own):
            continue
        passed = (run.throughput for run in own if run.control == control and run.outcome == "pass")
        looks = [each.readings for each in passed if each and each.readings]
        if looks and (ailment == "leak" or any(map(is_suspect, looks))):
            yield Planned(side, "growth", control, repeat)


def _runs_for_symptoms(scenario: Scenario, done: Sequence[Run], outputs: Outputs) -> Iterator[Planned]:
    """A side that seems rid of a performance bug must show it again, in fresh processes."""
    if not (ailment := scenario.config.ailment):
        return
    for _ in range(MOST_RUNS):
        unsure = [side for side, found in _symptoms(scenario, ailment, done, outputs) if found.wants_runs]
        if not unsure:
            return
        repeat = _next_repeat(done, False)
        for side in in_turn([scenario.sides[0], *unsure], repeat):
            yield Planned(side, "growth" if ailment == "leak" else "judging", False, repeat)
        yield from _runs_for_growth(scenario, done)  # one of those may be the first that looks like a leak


def _runs_for_gain_on_control(scenario: Scenario, done: Sequence[Run], outputs: Outputs) -> Iterator[Planned]:
    """A gain is set against that on the control, where one lucky run would make any gain a fix."""
    ailment = scenario.config.ailment
    if not (scenario.control and ailment) or ailment == "leak":
        return
    ended = {run.side for run in done if run.control and run.outcome not in ("pass", "wrong")}
    hopeful = [
        side
        for side, found in _symptoms(scenario, ailment, done, outputs)
        if found.symptom != "present" and not ended & {BEFORE, side.name}
    ]
    first = _next_repeat(done, True)
    for repeat in range(first, first + RUNS[ailment] - scenario.config.repeats) if hopeful else ():
        for side in in_turn([scenario.sides[0], *hopeful], repeat):
            yield Planned(side, "control", True, repeat)


def _symptoms(
    scenario: Scenario, ailment: Ailment, done: Sequence[Run], outputs: Outputs
) -> Iterator[tuple[Side, Finding]]:
    """Of the sides that are right so far. Only a leak cannot be judged once its watch is lost."""
    runs = [run for run in done if ailment == "leak" or not is_lost_watch(run)]
    failed = {run.side for run in runs if run.outcome != "pass" and not run.control}
    for side in scenario.sides[1:]:
        if not (failed & {BEFORE, side.name} or changes_what_was_right(scenario, side, runs, outputs)):
            yield side, find_symptom(ailment, side.name, runs)


def _next_repeat(done: Sequence[Run], control: bool) -> int:
    return 1 + max((run.repeat for run in done if run.control == control), default=0)


def in_turn(sides: Sequence[T], repeat: int) -> Sequence[T]:
    return sides[::-1] if repeat % 2 else sides
