"""From a comparison's runs to each side's result, and what a reader should know besides."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from msgspec import structs

from harness.model import (
    BEFORE,
    LATEST,
    Config,
    Memory,
    Newest,
    OutputChange,
    Rate,
    Release,
    Run,
    Scenario,
    Side,
    SideResult,
    Sides,
    Status,
    Summary,
    medians,
    package_name,
)
from harness.verdict import rules
from harness.verdict.fit import verdict_on_newest
from harness.verdict.memory import compare_memory, memory_status
from harness.verdict.outputs import Outputs, changes_of, must_stay
from harness.verdict.speed import MIN_PAIRS, compare_speed


def side_results(scenario: Scenario, runs: Sequence[Run], outputs: Outputs) -> Sides:
    return Sides(_side_result(scenario, side, runs, outputs) for side in scenario.sides)


def notes(scenario: Scenario, sides: Sides, runs: Sequence[Run]) -> Iterator[str]:
    by_side = runs_by_side(runs)
    before, control = sides[BEFORE], sides[BEFORE].control
    if control and control.outcome == "wrong":
        names = ", ".join(f'"{check.name}"' for check in control.failed_checks)
        yield f"a second bug: on the control, {BEFORE} fails {names}"
    elif control and control.outcome == "crash":
        yield f"{BEFORE} crashes on the control too, so the control shows nothing: {control.error}"
    for what, limit in (("slowdown", scenario.config.max_slowdown), ("memory", scenario.config.max_memory)):
        if limit is not None and not any(side.is_right for side in sides.values()):
            yield f"no side passed, so the limit on {what} had nothing to judge"
    unaffected = [side for side in sides.values() if side.verdict == "unaffected" and side.status]
    if (
        scenario.request.fixes
        and not scenario.request.expect
        and not all(each.failed_gate for each in unaffected)
    ):
        yield f"{BEFORE} passes too; to ask whether a change is safe, add --expect unaffected"
    for side in sides.values():
        if side.outdated:
            yield f"{side.name}: the script no longer fits upstream's API, which says nothing of the bug"
        is_checked = side.checks or (side.control and side.control.checks)
        if side.verdict == "fixed" and not is_checked and side.outputs:
            yield f"{side.name}: no check ran, so fixed rests on the outputs, and the failure being gone"
        elif side.verdict == "fixed" and not is_checked:
            yield f"{side.name}: no check ran, so fixed means only that {_what_was_seen(scenario.config)}"
        yield from (f"{side.name}: {remark}" for remark in side.remarks)
        yield from (f"{side.name}: {each}" for each in _failed_gates(scenario.config, side))
        if side.is_right and side.speed and side.speed.change == "unknown" and scenario.timing_budget:
            yield f"{side.name}: its speed is unknown; {_what_would_settle(scenario, side, runs)}"
        if by_side[side.name].is_identical:
            yield f"{side.name}: its code is the same as that of {BEFORE}, so it cannot be a fix"
        if rules.may_be_luck(by_side[BEFORE], by_side[side.name]):
            yield f"{side.name}: {BEFORE} fails only at times, so this may be luck; raise max_repeats"
        elif side.verdict == "fixed" and before.failures < before.runs:
            rates = (
                f"{BEFORE} failed {before.failures} of {before.runs} runs, and this side none of {side.runs}"
            )
            yield f"{side.name}: {rates}, which rules out luck with 99% confidence"


def _failed_gates(config: Config, side: SideResult) -> Iterator[str]:
    if not side.failed_gate:
        return
    if config.max_slowdown is not None and (status := rules.speed_status(side.speed, config.max_slowdown)):
        unsure = "too little data, or too much noise, to gate on speed"
        yield "slower than allowed" if status == Status.UNEXPECTED else unsure
    if side.is_too_large:
        yield "it uses more memory than allowed"
    elif config.max_memory is not None and side.memory is None:
        yield f"{BEFORE} fails early, so to gate on memory give a control that it passes"
    elif config.max_memory is not None and memory_status(side.memory, config.max_memory):
        yield "its peak varies too much from run to run to gate on memory"


def _what_would_settle(scenario: Scenario, side: SideResult, runs: Sequence[Run]) -> str:
    config = scenario.config
    own = [run for run in runs if run.side == side.name and run.control == is_timed_on_control(runs)]
    if len(own) >= config.timing_runs:
        return f"timing_runs={config.timing_runs} allows too few runs, so raise it"
    if config.max_slowdown is not None:
        return (
            "its calls vary too much, so try a quieter machine, or a workload that does the same in each call"
        )
    # Enough for a run of each side for each pair, as where they cannot take turns.
    seconds = max(4 * config.timing_seconds, 4 * MIN_PAIRS * min(run.seconds or 0 for run in own))
    why = (
        "the samples vary too much"
        if side.speed and side.speed.interval
        else "there was no time for enough samples"
    )
    return f"{why}, so give timing_seconds={math.ceil(seconds)}"


def _what_was_seen(config: Config) -> str:
    if not config.uses_shell:
        return "the failure is gone"
    server = ", the server was up when the client had ended and had failed no request" if config.serve else ""
    return f"the failure is gone: status 0{server}, and no process raised. Nothing looked at the output"


def runs_by_side(runs: Sequence[Run]) -> dict[str, rules.SideRuns]:
    software = next(run.software for run in runs if run.side == BEFORE)
    twins = [run for run in runs if run.side != BEFORE and software and run.software == software]
    found = {}
    for name in dict.fromkeys(run.side for run in runs):
        main, control = _split([run for run in runs if run.side == name])
        found[name] = rules.SideRuns(
            [run.judgement for run in main],
            [run.judgement for run in control],
            is_identical=any(run.side == name for run in twins),
            has_passing_twin=name == BEFORE
            and any(run.outcome == "pass" and not run.control for run in twins),
        )
    return found


def is_timed_on_control(runs: Sequence[Run]) -> bool:
    """The control stands in for a scenario that `before` cannot be timed on."""
    main, control = _split([run for run in runs if run.side == BEFORE])
    return bool(control) and not all(run.outcome == "pass" and run.throughput for run in main)


def speed_pairs(side: str, runs: Sequence[Run]) -> list[tuple[float, float]]:
    """The samples of `before` and of the side that lay next to each other in time."""
    on_control = is_timed_on_control(runs)
    old, new = (
        {run.repeat: run.throughput for run in runs if (run.side, run.control) == (name, on_control)}
        for name in (BEFORE, side)
    )
    both = [
        (one, two) for repeat, two in new.items() if (one := old.get(repeat)) and two and one.unit == two.unit
    ]
    # Those taken in turns lie so much closer that the others would only add noise.
    in_turns = [(one, two) for one, two in both if len(one.samples) > 1]
    return [pair for one, two in in_turns or both for pair in zip(one.samples, two.samples, strict=False)]


def is_weighed_on_control(runs: Sequence[Run]) -> bool:
    """A run that fails has not done all of the work."""
    return any(run.outcome != "pass" for run in runs if run.side == BEFORE and not run.control)


def memory_of(side: str, runs: Sequence[Run]) -> Memory | None:
    """Against `before`. How long a run for timing goes on is chance."""
    on_control = is_weighed_on_control(runs)
    whole = [run for run in runs if run.control == on_control and run.outcome in ("pass", "wrong")]
    old, new = (
        [run for run in whole if run.side == name and run.purpose != "timing"] for name in (BEFORE, side)
    )
    return compare_memory(old, new)


def _side_result(scenario: Scenario, side: Side, all_runs: Sequence[Run], outputs: Outputs) -> SideResult:
    before, runs = ([run for run in all_runs if run.side == name] for name in (BEFORE, side.name))
    by_side = runs_by_side(all_runs)
    main, control = _split(runs)
    changed = {on_control: changes_of(side, on_control, all_runs, outputs) for on_control in (False, True)}
    if side.name == BEFORE:
        given, speed, memory, outdated, is_too_large = None, None, None, False, False
        status = rules.before_status(by_side[BEFORE], scenario.exploring, scenario.request.expect)
    else:
        is_blamed = any(
            must_stay(side, on_control, all_runs) and any(each.change == "differs" for each in found)
            for on_control, found in changed.items()
        )
        both = by_side[BEFORE], replace(by_side[side.name], changes_what_was_right=is_blamed)
        told = (
            verdict_on_newest(*both, scenario.import_paths) if side.name == LATEST else rules.verdict(*both)
        )
        given, outdated = told or "inconclusive", told is None
        status = rules.side_status(given, side.expect, scenario.exploring and not side.insists)
        speed = compare_speed(speed_pairs(side.name, [*before, *runs]))
        is_right, config = given in ("fixed", "unaffected"), scenario.config
        memory, is_too_large = memory_of(side.name, all_runs) if is_right else None, False
        if is_right and config.max_slowdown is not None:
            status = rules.worst([status, rules.speed_status(speed, config.max_slowdown)])
        if is_right and config.max_memory is not None:
            gate = memory_status(memory, config.max_memory)
            status, is_too_large = rules.worst([status, gate]), gate == Status.UNEXPECTED
    old, new = before[0].packages, runs[0].packages
    releases = [each.requirement for each in side.sources if isinstance(each, Release | Newest)]
    tested = set(map(package_name, (*side.packages.under_test, *releases)))
    return SideResult(
        **structs.asdict(_summary(main, _with_those_of_control(changed[False], changed[True]))),
        name=side.name,
        kind=side.kind,
        verdict=given,
        expected=side.expect,
        status=status,
        control=_summary(control, changed[True]) if control else None,
        speed=speed,
        memory=memory,
        is_too_large=is_too_large,
        outdated=outdated,
        about=side.about,
        patches=runs[0].patches,
        checkouts=runs[0].checkouts,
        seconds=round(sum(run.seconds or 0 for run in runs), 3),
        changed_packages={
            name: (old.get(name), new.get(name))
            for name in sorted(old.keys() | new.keys(), key=lambda name: (name not in tested, name))
            if old and new and old.get(name) != new.get(name)
        },
    )


def _split(runs: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    return [run for run in runs if not run.control], [run for run in runs if run.control]


def _with_those_of_control(
    main: Sequence[OutputChange], control: Sequence[OutputChange]
) -> list[OutputChange]:
    """Where `before` crashes, the control's are all that can be compared."""
    names = {each.name for each in main}
    others = (each for each in control if each.name not in names)
    return [
        *main,
        *(
            structs.replace(each, detail=f"on the control: {each.detail}".removesuffix(": "))
            for each in others
        ),
    ]


def _summary(runs: Sequence[Run], outputs: Sequence[OutputChange]) -> Summary:
    shown = runs[rules.representative([run.judgement for run in runs])]
    rates = [sample for run in runs if run.throughput for sample in run.throughput.samples]
    return Summary(
        **structs.asdict(shown.judgement),
        throughput=Rate(median(rates), shown.throughput.unit) if shown.throughput else None,
        failures=sum(run.outcome != "pass" for run in runs),
        runs=len(runs),
        log=shown.log,
        kept=shown.kept,
        outputs=tuple(outputs),
        figures=medians(each for run in runs if run.throughput for each in run.throughput.figures),
    )
