"""From a comparison's runs to each side's result, and what a reader should know besides."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import cast

from msgspec import structs

from harness.model import (
    BEFORE,
    LATEST,
    MEMORY_KINDS,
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
from harness.verdict.growth import growth_of
from harness.verdict.memory import compare_memory, memory_status, peaks_of, worse
from harness.verdict.outputs import Outputs, changes_of, must_stay
from harness.verdict.speed import MIN_PAIRS, compare_speed, paired_samples
from harness.verdict.symptoms import Finding, doubt_about_work, find_symptom


def side_results(scenario: Scenario, runs: Sequence[Run], outputs: Outputs) -> Sides:
    runs = [run for run in runs if not is_lost_watch(run)]
    return Sides(_side_result(scenario, side, runs, outputs) for side in scenario.sides)


def notes(scenario: Scenario, sides: Sides, runs: Sequence[Run]) -> Iterator[str]:
    for run in filter(is_lost_watch, runs):
        yield f"{run.side}: watching its memory for a leak ended in {run.outcome}: {run.error}"
    runs = [run for run in runs if not is_lost_watch(run)]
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
    if any(sides[each.name].is_right and not scenario.is_comparable(each) for each in scenario.sides):
        yield (
            f"{LATEST}: it runs a script of its own, which {BEFORE} does not show to catch the bug; "
            f"nor are its speed and memory set against {BEFORE}"
        )
    for side in sides.values():
        if side.outdated:
            yield f"{side.name}: the script no longer fits upstream's API, which says nothing of the bug"
        if side.symptom == "unknown" and side.verdict in (None, "inconclusive"):
            own = [each for each in side.outputs if not each.detail.startswith("on the control")]
            yield f"{side.name}: {cast(Finding, _symptom(scenario, side.name, runs, own)).why}"
        is_checked = side.checks or (side.control and side.control.checks)
        if side.verdict == "fixed" and not is_checked and side.outputs:
            gone = "symptom" if side.symptom else "failure"
            yield f"{side.name}: no check ran, so fixed rests on the outputs, and the {gone} being gone"
        elif side.verdict == "fixed" and not is_checked:
            yield f"{side.name}: no check ran, so fixed means only that {_what_was_seen(scenario.config)}"
        yield from (f"{side.name}: {remark}" for remark in side.remarks)
        yield from (f"{side.name}: {each}" for each in _failed_gates(scenario.config, side, runs))
        if side.is_right and side.speed and side.speed.change == "unknown" and scenario.timing_budget:
            yield f"{side.name}: its speed is unknown; {_what_would_settle(scenario, side, runs)}"
        if by_side[side.name].is_identical:
            yield f"{side.name}: its code is the same as that of {BEFORE}, so it cannot be a fix"
        if rules.may_be_luck(by_side[BEFORE], by_side[side.name]):
            yield f"{side.name}: {BEFORE} fails only at times, so this may be luck; raise max_repeats"
        elif side.verdict == "fixed" and 0 < before.failures < before.runs:
            rates = (
                f"{BEFORE} failed {before.failures} of {before.runs} runs, and this side none of {side.runs}"
            )
            yield f"{side.name}: {rates}, which rules out luck with 99% confidence"


def _failed_gates(config: Config, side: SideResult, runs: Sequence[Run]) -> Iterator[str]:
    if not side.failed_gate:
        return
    if config.max_slowdown is not None and (status := rules.speed_status(side.speed, config.max_slowdown)):
        unsure = "too little data, or too much noise, to gate on speed"
        yield "slower than allowed" if status == Status.UNEXPECTED else unsure
    if side.is_too_large:
        yield "it uses more memory than allowed"
    elif config.max_memory is not None and side.memory is None:
        yield f"{BEFORE} fails early, so to gate on memory give a control that it passes"
    elif config.max_memory is not None and memory_status(memory_of(side.name, runs), config.max_memory):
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
    main, control = _split([run for run in runs if run.side == BEFORE and not is_lost_watch(run)])
    return bool(control) and not all(run.outcome == "pass" and run.throughput for run in main)


def speed_pairs(side: str, runs: Sequence[Run]) -> list[tuple[float, float]]:
    on_control = is_timed_on_control(runs)
    return paired_samples(_runs_of(BEFORE, on_control, runs), _runs_of(side, on_control, runs))


def is_weighed_on_control(runs: Sequence[Run]) -> bool:
    """A run that fails has not done all of the work."""
    return any(run.outcome != "pass" and not is_lost_watch(run) for run in _runs_of(BEFORE, False, runs))


def memory_of(side: str, runs: Sequence[Run]) -> list[Memory]:
    on_control = is_weighed_on_control(runs)
    return compare_memory(_runs_of(BEFORE, on_control, runs), _runs_of(side, on_control, runs))


def changes_what_was_right(scenario: Scenario, side: Side, runs: Sequence[Run], outputs: Outputs) -> bool:
    return any(
        must_stay(scenario, side, on_control, runs)
        and any(each.change == "differs" for each in changes_of(side, on_control, runs, outputs))
        for on_control in (False, True)
    )


def _symptom(
    scenario: Scenario, side: str, runs: Sequence[Run], outputs: Sequence[OutputChange]
) -> Finding | None:
    before, own = _runs_of(BEFORE, False, runs), _runs_of(side, False, runs)
    if not scenario.config.ailment or any(run.outcome != "pass" for run in (*before, *own)):
        return None
    found = find_symptom(scenario.config.ailment, side, runs)
    is_cured = found.symptom == "absent" and side != BEFORE
    doubt = doubt_about_work(before, own, outputs) if is_cured else ""
    return Finding("unknown", doubt) if doubt else found


def _runs_of(side: str, on_control: bool, runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if (run.side, run.control) == (side, on_control)]


def is_lost_watch(run: Run) -> bool:
    """The calls that we added may use up time, memory or input. Only the bug or a failed check counts."""
    return (
        run.purpose == "growth"
        and run.outcome not in ("pass", "wrong")
        and not (run.reproduced or run.judgement.failed_checks)
    )


def _side_result(scenario: Scenario, side: Side, all_runs: Sequence[Run], outputs: Outputs) -> SideResult:
    before, runs = ([run for run in all_runs if run.side == name] for name in (BEFORE, side.name))
    by_side = runs_by_side(all_runs)
    main, control = _split(runs)
    compared = all_runs if scenario.is_comparable(side) else runs
    changed = {on_control: changes_of(side, on_control, compared, outputs) for on_control in (False, True)}
    symptoms = {
        name: found.symptom
        for name in (BEFORE, side.name)
        if (found := _symptom(scenario, name, all_runs, changed[False]))
    }
    by_side |= {name: replace(by_side[name], symptom=symptom) for name, symptom in symptoms.items()}
    symptom = symptoms.get(side.name)
    memory: list[Memory] = []
    if side.name == BEFORE:
        given, speed, outdated, is_too_large = None, None, False, False
        status = rules.before_status(by_side[BEFORE], scenario.exploring, scenario.request.expect)
    else:
        is_blamed = changes_what_was_right(scenario, side, all_runs, outputs)
        both = by_side[BEFORE], replace(by_side[side.name], changes_what_was_right=is_blamed)
        told = (
            verdict_on_newest(*both, scenario.import_paths) if side.name == LATEST else rules.verdict(*both)
        )
        given, outdated = told or "inconclusive", told is None
        status = rules.side_status(given, side.expect, scenario.exploring and not side.insists)
        speed = compare_speed(speed_pairs(side.name, compared))
        is_right, config = given in ("fixed", "unaffected") and scenario.is_comparable(side), scenario.config
        memory, is_too_large = memory_of(side.name, all_runs) if is_right or symptom else [], False
        if is_right and config.max_slowdown is not None:
            status = rules.worst([status, rules.speed_status(speed, config.max_slowdown)])
        if is_right and config.max_memory is not None:
            gate = memory_status(memory, config.max_memory)
            status, is_too_large = rules.worst([status, gate]), gate == Status.UNEXPECTED
    old, new = before[0].packages, runs[0].packages
    releases = [each.requirement for each in side.sources if isinstance(each, Release | Newest)]
    tested = set(map(package_name, (*side.packages.under_test, *releases)))
    asked = set(map(package_name, side.packages.requirements))

    def by_interest(name: str) -> tuple[object, ...]:
        return name not in tested, not (name in old and name in new), name not in asked, name

    summary = _summary(main, _with_those_of_control(changed[False], changed[True]))
    weighed = control if control and is_weighed_on_control(all_runs) else main
    peaks = {of: int(median(each)) for of in MEMORY_KINDS if (each := peaks_of(weighed, of))}
    return SideResult(
        **structs.asdict(structs.replace(summary, reproduced=summary.reproduced or symptom == "present")),
        name=side.name,
        kind=side.kind,
        verdict=given,
        expected=side.expect,
        status=status,
        control=_summary(control, changed[True]) if control else None,
        speed=speed,
        memory=worse(memory),
        peak_host_bytes=peaks.get("host"),
        peak_gpu_bytes=peaks.get("gpu"),
        growth=growth_of(runs),
        symptom=symptom,
        is_too_large=is_too_large,
        outdated=outdated,
        about=side.about,
        patches=runs[0].patches,
        checkouts=runs[0].checkouts,
        seconds=round(sum(run.seconds or 0 for run in runs), 3),
        changed_packages={
            name: (old.get(name), new.get(name))
            for name in sorted(old.keys() | new.keys(), key=by_interest)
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
