"""What a page says to a reader who does not know the words, or wonders why a figure is missing."""

import json
from functools import lru_cache
from pathlib import PurePath

from harness.history.series import Series
from harness.model import BEFORE, Comparison, SideResult, State
from harness.report import wording
from harness.verdict.signature import installed_path

MEANINGS = {
    State.FIXED: "The reported failure is gone, and no check fails.",
    State.NOT_FIXED: "It still has the bug.",
    State.MASKED: "The reported failure is gone, but a check shows that the output is wrong.",
    State.BROKEN: "The reported failure is gone, but it crashes in another way.",
    State.REGRESSED: "It gets something wrong that before gets right.",
    State.UNAFFECTED: "It passes, but so does before: there was nothing to fix.",
    State.REPRODUCED: "It fails as the report says.",
    State.NOT_REPRODUCED: "before fails, but not as the report says.",
    State.PASSES: "It passes, though this release is known to have the bug.",
    State.TOO_SLOW: "Its output is right, but it is slower than the limit allows.",
    State.TOO_LARGE: "Its output is right, but it uses more memory than the limit allows.",
    State.INCONCLUSIVE: "These runs do not tell whether it has the bug.",
    State.SKIPPED: "It did not run.",
    State.OUTDATED: "The script no longer fits this release, which says nothing of the bug.",
    State.NOT_INSTALLED: "The newest release could not be installed.",
}


def meaning(side: SideResult, comparison: Comparison) -> str:
    if side.state is State.PASSES and comparison.exploring:
        return "With these parameters the bug does not show."
    return MEANINGS[side.state]


def control_of(series: Series, parameters: str) -> str:
    """What the control changes. `parameters` are all of its own, as JSON."""
    own = json.loads(parameters or "{}")
    return wording.pairs({name: value for name, value in own.items() if series.params.get(name) != value})


def case_of(series: Series, control: str) -> str:
    """The runs on which something was measured."""
    if not control:
        return "the scenario itself"
    changed = control_of(series, control)
    return f"the control ({changed})" if changed else "the control"


def cost_in_speed(side: SideResult, comparison: Comparison) -> str:
    before = comparison.sides[BEFORE]
    if not (side.is_right or side.symptom):
        return f"Not compared, as this side is {side.state}."
    if side.speed and side.speed.interval:
        case = "the control" if side.timed is side.control else "the scenario"
        percent = f"{abs(side.speed.ratio - 1):.0%}"
        lead = {"slower": f"{percent} less throughput: ", "faster": f"{percent} more throughput: "}
        return f"{lead.get(side.speed.change, '')}{wording.speed(side.speed)}, on {case}."
    if note := _note(side, comparison, "speed"):
        return f"Not known: {note}."
    if not side.timed.throughput:
        return "Not known: it measures no throughput. To compare its wall time, give timing_seconds."
    if not before.timed.throughput:
        return f"Not known: {BEFORE} fails before it is timed, and has no control on which it is."
    return "Not known: this run had no time for it. Give timing_seconds."


def cost_in_memory(side: SideResult, comparison: Comparison) -> str:
    if not (side.is_right or side.symptom):
        return f"Not compared, as this side is {side.state}."
    peaks = "; ".join(wording.peaks(side))
    if side.memory:
        return f"{wording.memory(side.memory)}; {peaks}."
    if not peaks:
        return "Not known: no peak was recorded."
    why = _note(side, comparison, "memory") or f"{BEFORE} has no run that did all of the work"
    return f"{peaks}. Not compared: {why}."


def _note(side: SideResult, comparison: Comparison, word: str) -> str:
    own = (note.partition(": ")[2] for note in comparison.notes if note.startswith(f"{side.name}: "))
    return next((note for note in own if word in note), "")


@lru_cache(maxsize=4096)
def short_path(file: str) -> str:
    """Within its package, or else its last two parts."""
    return installed_path(f"/{file}") or str(PurePath(*PurePath(file).parts[-2:]))
