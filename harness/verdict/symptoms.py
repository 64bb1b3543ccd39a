"""A performance bug fails no run. Whether a side has it shows only in what was measured of several."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from harness.model import BEFORE, MEMORY_KINDS, Ailment, Growth, OutputChange, Run, Symptom
from harness.verdict.growth import growth_by_run, growth_of, is_suspect
from harness.verdict.memory import MIN_BYTES, compare_memory, peaks_of
from harness.verdict.outputs import EMPTY
from harness.verdict.speed import compare_speed, paired_samples

MARGIN = 0.1
"""Two builds of the same code differ by a few percent, however often they are measured."""
RUNS: dict[Ailment, int] = {"leak": 2, "slow": 7, "high_memory": 5}
"""Of each side, at least. Five peaks all lie below five others by chance once in 252 times."""
MOST_RUNS = 21
_LEAK_LEFT = 0.05


class Finding(NamedTuple):
    symptom: Symptom
    why: str = ""
    """It is unknown, and what would settle it."""
    wants_runs: bool = False


def find_symptom(ailment: Ailment, side: str, runs: Sequence[Run]) -> Finding:
    before, own, *on_control = (
        [run for run in runs if (run.side, run.control) == (name, control)]
        for control in (False, True)
        for name in (BEFORE, side)
    )
    if side == BEFORE:
        return _in_before(ailment, before, is_alone=all(run.side == BEFORE for run in runs))
    if ailment == "leak":
        return _leak(before, own)
    found = _slowness(before, own) if ailment == "slow" else _high_memory(before, own)
    if found.symptom == "absent" and not _beats_control(ailment, (before, own), on_control):
        return Finding("unknown", f"it may gain as much on the control, where {BEFORE} has no bug")
    return found


def doubt_about_work(before: Sequence[Run], side: Sequence[Run], outputs: Sequence[OutputChange]) -> str:
    """The easiest way to be fast and small is to do less, and that raises no error."""
    has_same_output = any(each.change == "same" and each.detail != EMPTY for each in outputs)
    if not (has_same_output or any(run.checks for run in side)):
        return "nothing shows that it did the same work, so add a check, probe.record or --compare"
    old, new = (
        [run.throughput.amount for run in runs if run.throughput and run.throughput.amount is not None]
        for runs in (before, side)
    )
    if old and not new:
        return f"it did not call probe.measure, as {BEFORE} did"
    if old and (max(new) < min(old) or min(new) > max(old)):
        return f"its workload did {new[0]:g} in a call, and that of {BEFORE} {old[0]:g}, so it is other work"
    return ""


def _in_before(ailment: Ailment, before: Sequence[Run], is_alone: bool) -> Finding:
    """Slow and large have no measure of their own, so there the report is taken at its word."""
    if ailment == "slow" and not any(run.throughput for run in before):
        return Finding("unknown", "nothing was timed, so call probe.measure, or give fork=false")
    if ailment != "leak":
        return (
            Finding("unknown", "this bug shows only against another side") if is_alone else Finding("present")
        )
    by_run = growth_by_run(before)
    if by_run and all(_leaks(each) for each in by_run):
        return Finding("present")
    if any(map(_leaks, by_run)):
        return Finding("unknown", "it leaks only in some runs, so raise leak_seconds")
    return _without_leak(before)


def _leak(before: Sequence[Run], side: Sequence[Run]) -> Finding:
    if _leaks(own := growth_of(side)):
        return Finding("present")
    if (found := _without_leak(side)).symptom != "absent":
        return found
    bounds = {each.of: each.at_most for each in own}
    for leak in _leaks(growth_of(before)):
        if leak.of not in bounds or bounds[leak.of] > _LEAK_LEFT * leak.bytes_per_call:
            return Finding("unknown", "a smaller leak would not have shown, so raise leak_seconds")
    return _once_repeated("leak", len(growth_by_run(side)))


def _leaks(found: Sequence[Growth]) -> list[Growth]:
    return [each for each in found if each.change == "leak"]


def _without_leak(runs: Sequence[Run]) -> Finding:
    if not any(run.throughput and run.throughput.readings for run in runs):
        return Finding("unknown", "a leak is looked for in the workload of probe.measure, and none ran")
    if not ((by_run := growth_by_run(runs)) and all(by_run)):
        return Finding("unknown", "its memory could not be watched to the end")
    if any(each.change != "steady" for each in growth_of(runs)):
        return Finding("unknown", "its memory neither kept growing nor stayed level, so raise leak_seconds")
    return Finding("absent")


def _slowness(before: Sequence[Run], side: Sequence[Run]) -> Finding:
    """Samples taken in turns give the size. They share their processes' luck, so fresh ones must agree."""
    fresh = paired_samples([run for run in before if run.purpose != "timing"], side)
    speed, by_process = compare_speed(paired_samples(before, side)), compare_speed(fresh)
    if not (speed and by_process):
        return Finding("unknown", f"it has no throughput to compare with that of {BEFORE}")
    if len(fresh) < RUNS["slow"]:
        return Finding("unknown", "too few of its runs have a throughput", wants_runs=True)
    low, high = speed.interval or (0, float("inf"))
    if speed.change in ("same", "slower") or high < 1 + MARGIN:
        return Finding("present")
    if low >= 1 + MARGIN and by_process.change == "faster":
        return Finding("absent")
    # Looking after every run would give luck more chances.
    is_open = by_process.change == "unknown" and by_process.ratio > 1
    wants_runs = len(fresh) < MOST_RUNS and (is_open or len(fresh) % RUNS["slow"] > 0)
    why = f"it is not surely {MARGIN:.0%} faster, so try a quieter machine, or a case that shows the bug more"
    return Finding("unknown", why, wants_runs)


def _high_memory(before: Sequence[Run], side: Sequence[Run]) -> Finding:
    """It must use less on the host or on the GPUs, and more on neither."""
    if not (found := compare_memory(before, side)):
        return Finding("unknown", f"it has no peak to compare with that of {BEFORE}")
    changes = {each.change for each in found}
    less = [each.of for each in found if each.change == "less" and each.ratio <= 1 - MARGIN]
    if "unknown" in changes and "more" not in changes:
        return Finding("unknown", "its peak varies too much from run to run")
    if "more" in changes or not less:
        return Finding("present")
    is_growing = any(
        is_suspect(run.throughput.readings) for run in side if run.throughput and run.purpose != "timing"
    )
    if is_growing and _without_leak(side).symptom != "absent":
        return Finding("unknown", "it grows from call to call, so its peak depends on the number of calls")
    return _once_repeated("high_memory", min(len(peaks_of(runs, less[0])) for runs in (before, side)))


def _beats_control(ailment: Ailment, main: Sequence[Sequence[Run]], control: Sequence[Sequence[Run]]) -> bool:
    """The control has no bug, so what a side gains there, such as by a lighter import, is no fix.

    Each has the runs of `before`, and then those of the side. The control's are as noisy as the others.
    """
    if ailment == "slow":
        gain, anyway = (compare_speed(paired_samples(*each)) for each in (main, control))
        if not (gain and anyway):
            return True
        is_sure = bool(gain.interval and anyway.interval and gain.interval[0] > anyway.interval[1])
        return is_sure and gain.ratio >= anyway.ratio * (1 + MARGIN)
    for of in MEMORY_KINDS:
        old, new, old_control, new_control = (peaks_of(each, of) for each in (*main, *control))
        if not (old and new):
            continue
        savings = [one - other for one in old_control for other in new_control] or [0]
        saved, is_sure = max(median(savings), 0), min(old) - max(new) > max(savings)
        if is_sure and median(old) - median(new) - saved >= max(MARGIN * median(old), MIN_BYTES):
            return True
    return False


def _once_repeated(ailment: Ailment, runs: int) -> Finding:
    if runs < RUNS[ailment]:
        return Finding("unknown", "it was not run often enough to rule out luck", wants_runs=True)
    return Finding("absent")
