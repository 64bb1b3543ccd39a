"""From a comparison's runs to each side's result, and what a reader should know besides."""

from collections.abc import Iterator, Sequence
from math import comb
from statistics import median

from msgspec import structs

from harness.results.records import Rate, Run, SideResult, Summary
from harness.scenario.resolve import Scenario
from harness.scenario.schema import BEFORE, LATEST, package_name
from harness.scenario.sides import Side
from harness.verdict.fit import verdict_on_newest
from harness.verdict.outcome import Finding
from harness.verdict.rules import (
    Findings,
    Status,
    before_status,
    most_telling,
    side_status,
    speed_status,
    verdict,
    worst,
)
from harness.verdict.speed import Speed, compare_speed


def side_results(scenario: Scenario, runs: Sequence[Run]) -> tuple[SideResult, ...]:
    before = [run for run in runs if run.side == BEFORE]
    return tuple(
        _side_result(scenario, side, before, [run for run in runs if run.side == side.name])
        for side in scenario.sides
    )


def notes(sides: Sequence[SideResult]) -> Iterator[str]:
    before, control = sides[0], sides[0].control
    if control and control.outcome == "wrong":
        names = ", ".join(f'"{check.name}"' for check in control.checks if not check.ok)
        yield f"a second bug: on the control, {BEFORE} fails {names}"
    elif control and control.outcome == "crash":
        yield f"{BEFORE} crashes on the control too, so the control shows nothing: {control.error}"
    for side in sides:
        if side.outdated:
            yield f"{side.name}: the script no longer fits upstream's API, which says nothing of the bug"
        if side.verdict == "fixed" and not (side.checks or (side.control and side.control.checks)):
            yield f"{side.name}: the script reports no checks, so fixed means only that the failure is gone"
        if side.failed_gate:
            unsure = "too little data, or too much noise, to gate on speed"
            yield f"{side.name}: {'slower than allowed' if side.status == Status.UNEXPECTED else unsure}"
        # Fisher's exact test, in the case where one side never failed.
        by_luck = comb(before.runs, before.failures) / comb(before.runs + side.runs, before.failures)
        if side.verdict == "fixed" and before.failures < before.runs and by_luck > 0.05:
            yield f"{side.name}: {BEFORE} fails only at times, so this may be luck; raise repeats"


def is_timed_on_control(runs: Sequence[Run]) -> bool:
    """The control stands in for a scenario that `before` cannot be timed on."""
    main, control = _split([run for run in runs if run.side == BEFORE])
    return bool(control) and not all(run.outcome == "pass" and run.throughput for run in main)


def speed_of(side: str, runs: Sequence[Run]) -> Speed | None:
    """Against `before`."""
    on_control = is_timed_on_control(runs)
    old, new = (
        {run.repeat: run.throughput for run in runs if (run.side, run.control) == (name, on_control)}
        for name in (BEFORE, side)
    )
    pairs = ((old.get(repeat), rate) for repeat, rate in new.items())
    return compare_speed(
        [(one.value, two.value) for one, two in pairs if one and two and one.unit == two.unit]
    )


def _side_result(scenario: Scenario, side: Side, before: Sequence[Run], runs: Sequence[Run]) -> SideResult:
    main, control = _split(runs)
    if side.name == BEFORE:
        given, speed, outdated = None, None, False
        status = before_status(_findings(runs), scenario.exploring)
    else:
        both = _findings(before), _findings(runs)
        told = verdict_on_newest(*both, scenario.import_paths) if side.name == LATEST else verdict(*both)
        given, outdated = told or "inconclusive", told is None
        status = side_status(given, side.expect, scenario.exploring)
        speed = speed_of(side.name, [*before, *runs])
        if scenario.config.max_slowdown is not None and given in ("fixed", "unaffected"):
            status = worst([status, speed_status(speed, scenario.config.max_slowdown)])
    old, new = before[0].packages, runs[0].packages
    tested = set(map(package_name, (*side.packages.under_test, *side.install)))
    return SideResult(
        **structs.asdict(_summary(main)),
        name=side.name,
        verdict=given,
        expected=side.expect,
        status=status,
        control=_summary(control) if control else None,
        speed=speed,
        outdated=outdated,
        about=side.about,
        patches=runs[0].patches,
        changed_packages={
            name: (old.get(name), new.get(name))
            for name in sorted(old.keys() | new.keys(), key=lambda name: (name not in tested, name))
            if old and new and old.get(name) != new.get(name)
        },
    )


def _split(runs: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    return [run for run in runs if not run.control], [run for run in runs if run.control]


def _finding(run: Run) -> Finding:
    return Finding(outcome=run.outcome, reproduced=run.reproduced, error=run.error, checks=run.checks)


def _findings(runs: Sequence[Run]) -> Findings:
    main, control = _split(runs)
    return Findings(list(map(_finding, main)), list(map(_finding, control)))


def _rates(runs: Sequence[Run]) -> list[float]:
    return [run.throughput.value for run in runs if run.throughput]


def _summary(runs: Sequence[Run]) -> Summary:
    telling = runs[most_telling(list(map(_finding, runs)))]
    return Summary(
        outcome=telling.outcome,
        reproduced=telling.reproduced,
        error=telling.error,
        checks=telling.checks,
        throughput=Rate(median(_rates(runs)), telling.throughput.unit) if telling.throughput else None,
        failures=sum(run.outcome != "pass" for run in runs),
        runs=len(runs),
        log=telling.log,
    )
