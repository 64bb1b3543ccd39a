"""The runs that compare speed. Only `before` and the sides that are right are timed."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from importlib import import_module
from itertools import count
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar

import psutil

from harness.execution.turns import Turns
from harness.model import BEFORE, Run, Scenario, Side
from harness.running.company import can_be_alive_together
from harness.schedule import Planned, in_turn
from harness.verdict.speed import MIN_PAIRS, compare_speed, is_precise
from harness.verdict.summary import is_timed_on_control, speed_pairs

T = TypeVar("T")

_SECONDS_FOR_PRECISION = 8  # after these, any answer will do
_MOST_SAMPLES = 200
_MOST_LUCK = 0.09
_ROOM = 0.8  # of the memory


@dataclass(frozen=True)
class Round:
    """A run of each side, all alive at once."""

    runs: Sequence[Planned]
    alone: Mapping[str, Run]
    end: float
    """When its time is up."""


def plan_timing(scenario: Scenario, done: Sequence[Run]) -> Iterator[Planned | Round]:
    """The caller adds the runs to `done` before it asks for more."""
    config, control = scenario.config, is_timed_on_control(done)
    usual = [run for run in done if run.purpose != "growth"]
    timed = {run.side: run for run in usual if run.control == control and run.throughput}
    failed = {run.side for run in usual if run.outcome != "pass"} - {BEFORE}
    sides = [
        side for side in scenario.sides if side.name in timed.keys() - failed and scenario.is_comparable(side)
    ]
    if BEFORE not in timed or len(sides) < 2 or config.repeats >= config.timing_runs:
        return
    if not scenario.timing_budget:
        return
    import_module("scipy.stats")  # it takes a second, which is no part of the time for samples
    timed = {side.name: timed[side.name] for side in sides}
    each_round, budget = sum(run.seconds or 0 for run in timed.values()), scenario.timing_budget
    began = time.monotonic()
    end, first = began + budget, max(run.repeat for run in done if run.control == control) + 1

    if each_round < budget and _fit_together(scenario, list(timed.values())):
        yield Round([_timing_run(side, first, done) for side in sides], timed, end)
        if sum(run.purpose == "timing" for run in done) == len(sides):
            is_cheap = time.monotonic() - began < budget / 3
            has_time = is_cheap and first + 1 < config.timing_runs
            if has_time and any(_may_be_luck(side, done) for side in sides[1:]):
                yield Round([_timing_run(side, first + 1, done) for side in sides], timed, end)
            return
        first += 1
    if each_round * (MIN_PAIRS - config.repeats) < end - time.monotonic():
        yield from _one_at_a_time(scenario, sides, done, range(first, config.timing_runs), end)


def run_round(scenario: Scenario, round_: Round, start: Callable[[Planned, Turns], T]) -> list[T]:
    """Only one job works at any time: each starts, takes its turns and ends while the others stand still."""
    jobs: list[tuple[Turns, AsyncResult[T]]] = []
    with ThreadPool(len(round_.runs)) as pool, ExitStack() as closing:
        for planned in round_.runs:
            turns = Turns(scenario.config.timeout)
            closing.callback(turns.close)
            jobs.append((turns, pool.apply_async(copy_context().run, (start, planned, turns))))
            # It may be waiting for a lock that a stopped job holds.
            patience = 60 + 3 * (round_.alone[planned.side.name].seconds or 0)
            if not turns.wait_until_ready(jobs[-1][1].ready, patience):
                break
        else:
            _take_turns(scenario, [turns for turns, _ in jobs], round_.end)
        results = []
        for turns, job in jobs:
            turns.close()
            results.append(job.get())
    return results


def _timing_run(side: Side, repeat: int, done: Sequence[Run]) -> Planned:
    """A side that fails a check keeps its checks, or it would seem to fail only at times."""
    control = is_timed_on_control(done)
    own = [run for run in done if (run.side, run.control) == (side.name, control)]
    is_right = all(
        run.outcome == "pass" and run.throughput and run.throughput.method != "wall time" for run in own
    )
    return Planned(side, "timing", control, repeat, is_only_timed=is_right)


def _take_turns(scenario: Scenario, sides: Sequence[Turns], end: float) -> None:
    began, (before, *others) = time.monotonic(), sides
    for number in count():
        had = len(before.samples)
        if not all(each.take() for each in in_turn(sides, number)) or had >= _MOST_SAMPLES:
            return
        pairs = (list(zip(before.samples, each.samples, strict=True)) for each in others)
        if len(before.samples) > had and all(_is_settled(scenario, each, began, end) for each in pairs):
            return


def _one_at_a_time(
    scenario: Scenario, sides: Sequence[Side], done: Sequence[Run], repeats: range, end: float
) -> Iterator[Planned]:
    """Each process gives one sample."""
    began = time.monotonic()
    for repeat in repeats:
        others = [
            side for side in sides[1:] if not _is_settled(scenario, speed_pairs(side.name, done), began, end)
        ]
        if not others:
            return
        for side in in_turn([sides[0], *others], repeat):
            yield _timing_run(side, repeat, done)


def _is_settled(scenario: Scenario, pairs: Sequence[tuple[float, float]], began: float, end: float) -> bool:
    if time.monotonic() >= end:
        return True
    speed = compare_speed(pairs)
    has_time = end == math.inf or time.monotonic() < began + _SECONDS_FOR_PRECISION
    has_answer = speed is not None and speed.change != "unknown"
    return is_precise(speed, scenario.config.max_slowdown) if has_time else has_answer


def _may_be_luck(side: Side, done: Sequence[Run]) -> bool:
    """All samples of a process share its luck, such as where its memory lies."""
    speed = compare_speed(speed_pairs(side.name, done))
    return speed is not None and speed.change in ("faster", "slower") and abs(speed.ratio - 1) < _MOST_LUCK


def _fit_together(scenario: Scenario, runs: Sequence[Run]) -> bool:
    """Only `probe.measure` takes turns."""
    is_by_wall = any(run.throughput and run.throughput.method == "wall time" for run in runs)
    if is_by_wall or not can_be_alive_together(scenario):
        return False
    on_gpus = sum(math.inf if run.peak_gpu_bytes is None else run.peak_gpu_bytes for run in runs)
    if runs[0].gpus and on_gpus > _ROOM * sum(gpu.memory_bytes for gpu in runs[0].gpus):
        return False
    return sum(run.peak_host_bytes or 0 for run in runs) < _ROOM * psutil.virtual_memory().available
