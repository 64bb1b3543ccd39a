"""The order of a comparison's runs. Sides take turns, so that a drift in speed meets them alike."""

import time
from collections.abc import Iterator, Sequence

from harness.results.records import Run
from harness.results.summary import is_timed_on_control, speed_of
from harness.scenario.resolve import Scenario
from harness.scenario.schema import BEFORE, Config
from harness.scenario.sides import Side
from harness.verdict.speed import MIN_PAIRS, is_precise

Planned = tuple[Side, Config, int]


def judging_runs(scenario: Scenario) -> list[Planned]:
    configs = list(filter(None, (scenario.config, scenario.control)))
    runs = [
        (side, config, repeat)
        for repeat in range(scenario.config.repeats)
        for config in configs
        for side in _in_turn(scenario.sides, repeat)
    ]
    if scenario.config.signature is None:  # it is still to be learnt from `before`
        runs.sort(key=lambda run: run[0].name != BEFORE)
    return runs


def timing_runs(scenario: Scenario, done: Sequence[Run]) -> Iterator[Planned]:
    """More processes of `before` and of each side that is right. How fast a wrong one is does not matter.

    The caller adds each run to `done` before it asks for the next.
    """
    config, control = scenario.config, scenario.control if is_timed_on_control(done) else None
    timed = {run.side: run for run in done if run.control == bool(control) and run.throughput}
    failed = {run.side for run in done if run.outcome != "pass"} - {BEFORE}
    sides = [side for side in scenario.sides if side.name in timed.keys() - failed]
    if BEFORE not in timed or len(sides) < 2:
        return
    gated = config.max_slowdown is not None
    budget = float("inf") if gated else 0 if scenario.cell else config.timing_seconds
    if sum(timed[side.name].seconds or 0 for side in sides) * (MIN_PAIRS - config.repeats) > budget:
        return
    end = time.monotonic() + budget
    for repeat in range(config.repeats, config.timing_runs):
        others = [
            side for side in sides[1:] if not is_precise(speed_of(side.name, done), config.max_slowdown)
        ]
        if not others or (time.monotonic() >= end and (repeat >= MIN_PAIRS or not budget)):
            return
        for side in _in_turn([sides[0], *others], repeat):
            yield side, control or config, repeat


def _in_turn(sides: Sequence[Side], repeat: int) -> Sequence[Side]:
    return sides[::-1] if repeat % 2 else sides
