"""The phrases that every kind of report uses for a side's result."""

from collections.abc import Mapping, Sequence

from harness.model import MEMORY_NAMES, Comparison, Growth, Memory, Rate, SideResult, Speed, Summary
from harness.text import counted, printable
from harness.verdict.speed import CONFIDENCE, figure

ENVS = {"host": "host packages"}
"""What is said of each `env`. The usual one goes unsaid."""

_VERBS = {"differs": "differs", "unsteady": "is unsteady"}
_SHOWN_OUTPUTS = 5


def name(comparison: Comparison) -> str:
    return printable(
        " ".join([comparison.bug, *(f"{key}={value}" for key, value in comparison.cell.items())])
    )


def where(comparison: Comparison) -> str:
    gpus = comparison.gpus
    device = f"{len(gpus)}× {gpus[0].name}" if gpus else comparison.device
    scale = comparison.params.get("scale", "script")
    parts = (device, None if scale == "script" else f"{scale} scale", ENVS.get(comparison.env))
    return " · ".join(filter(None, parts))


def outcome(side: SideResult) -> str:
    return f"{side.outcome} {side.failures}/{side.runs}" if side.runs > 1 and side.failures else side.outcome


def detail(side: SideResult) -> str:
    """Why the side got its verdict; for a side that passes, how fast it is."""
    parts = [side.failure]
    if side.outcome == "pass" and side.control and side.control.outcome != "pass":
        parts.append(f"on the control: {side.control.failure}")
    elif side.verdict == "regressed" and side.outcome == "pass" and _has_other_output(side):
        parts.append("an output differs from that of before")
    elif side.outcome == "pass" and side.checks:
        parts.append(f"{counted(len(side.checks), 'check')} passed")
    if side.verdict is None and side.outcome in ("crash", "wrong") and not side.reproduced:
        parts.append("not the reported failure")
    if side.verdict not in (side.expected, "inconclusive") and side.status and side.expected:
        parts.append(f"expected {side.expected}")
    parts.append(throughput(side))
    if side.symptom and side.verdict is None:
        parts += peaks(side)
    if side.memory and (side.memory.change != "same" or (side.symptom == "present" and not side.growth)):
        parts.append(memory(side.memory))
    parts += (growth(each) for each in side.growth if each.change != "steady" or side.symptom)
    return printable("; ".join(filter(None, parts)))


def _has_other_output(side: SideResult) -> bool:
    return any(each.change == "differs" for case in (side, side.control) if case for each in case.outputs)


def outputs(side: SideResult) -> list[str]:
    """A line for each of the first few that changed, and one for the rest."""
    changes = {each.name: each for each in side.outputs}
    for each in side.control.outputs if side.control else ():
        if each.change != "same" and not changes[each.name].detail.startswith("on the control"):
            changes[f"{each.name}, on the control,"] = each
    lines = [
        f"{name} {_VERBS[each.change]}: {each.detail}"
        for name, each in changes.items()
        if each.change != "same"
    ]
    if len(lines) > _SHOWN_OUTPUTS:
        lines[_SHOWN_OUTPUTS:] = [f"and {len(lines) - _SHOWN_OUTPUTS} more that are not the same"]
    if same := [name for name, each in changes.items() if each.change == "same"]:
        lines.append(f"the same as before: {listed(same, 4)}")
    return list(map(printable, lines))


def throughput(side: SideResult) -> str:
    control = side.timed.throughput if side.timed is side.control else None
    own = side.throughput if side.is_right or not control else None
    text = "; ".join(filter(None, (rate(own) if own else "", f"control {rate(control)}" if control else "")))
    return f"{text}, {speed(side.speed)}" if side.speed and side.speed.interval else text


def figures(side: SideResult, before: SideResult) -> list[str]:
    """A line for each, with that of `before` on the same case. The control's are for where it has none."""
    cases: list[tuple[str, Summary, Summary | None]] = [("", side, before)]
    if side.control and not before.figures:
        cases.append((" on the control", side.control, before.control))
    lines = []
    for case, own, theirs in cases:
        old = {(each.name, each.unit): each.value for each in theirs.figures} if theirs else {}
        for each in own.figures:
            was = None if side is before else old.get((each.name, each.unit))
            beside = "" if was is None else f" (before: {figure(was)})"
            lines.append(printable(f"{each.name}{case} {figure(each.value)} {each.unit}{beside}"))
    return lines


def speed(found: Speed) -> str:
    interval = " to ".join(f"{end:.2f}" for end in found.interval or ())
    return f"{found.ratio:.2f}× before ({found.change}, {CONFIDENCE:.0%} interval {interval})"


def memory(found: Memory) -> str:
    return f"{found.ratio:.2f}× the {MEMORY_NAMES[found.of]} of before ({found.change})"


def peaks(side: SideResult) -> list[str]:
    return [f"{size(peak)} of {MEMORY_NAMES[of]} at most" for of, peak in side.peaks.items()]


def growth(found: Growth) -> str:
    what, calls = MEMORY_NAMES[found.of], f"{found.calls:,} calls"
    if found.change == "steady":
        return f"{what} is steady over {calls}"
    each = f"{size(found.bytes_per_call)} a call over {calls}"
    return f"leaks {what}, {each}" if found.change == "leak" else f"{what} may be growing ({each})"


def size(count: float) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if abs(count) >= 1 << shift:
            return f"{figure(count / (1 << shift))} {unit}"
    return f"{count:.0f} bytes"


def rate(measured: Rate) -> str:
    return f"{figure(measured.value)} {measured.unit}"


def package_changes(changes: Mapping[str, tuple[str | None, str | None]], at_most: int | None = None) -> str:
    return listed(
        [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in changes.items()], at_most
    )


def listed(items: Sequence[str], at_most: int | None) -> str:
    shown = ", ".join(items[:at_most])
    return f"{shown} and {len(items) - at_most} more" if at_most and items[at_most:] else shown


def pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items() if value is not None)


def caveats(comparison: Comparison) -> list[str]:
    """What a reader must know before the verdicts."""
    return [
        f"A step of this failure is not upstream's code, but the stand-in for its {each.name}."
        for each in comparison.stand_ins
        if each.in_the_cause
    ]
