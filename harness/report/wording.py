"""The phrases that every kind of report uses for a side's result."""

import re
from collections.abc import Mapping

from harness.results.records import Comparison, Rate, SideResult, Summary
from harness.verdict.outcome import NOT_REPORTED
from harness.verdict.speed import CONFIDENCE, Speed, figure

_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """A script's words must not steer a terminal, reverse a line, or make XML invalid."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def name(comparison: Comparison) -> str:
    return printable(
        " ".join([comparison.bug, *(f"{key}={value}" for key, value in comparison.cell.items())])
    )


def where(comparison: Comparison) -> str:
    gpus = comparison.gpus
    device = f"{len(gpus)}× {gpus[0].name}" if gpus else comparison.device
    scale = comparison.params.get("scale", "script")
    host = " · host packages" * (comparison.env == "host")
    return f"{device}{f' · {scale} scale' * (scale != 'script')}{host}"


def outcome(side: SideResult) -> str:
    return f"{side.outcome} {side.failures}/{side.runs}" if side.runs > 1 and side.failures else side.outcome


def detail(side: SideResult) -> str:
    """Why the side got its verdict; for a side that passes, how fast it is."""
    parts = [failure(side)]
    if side.outcome == "pass" and side.control and side.control.outcome != "pass":
        parts.append(f"on the control: {failure(side.control)}")
    elif side.outcome == "pass":
        parts.append(f"{len(side.checks)} check{'s' * (len(side.checks) != 1)} passed" * bool(side.checks))
    if side.verdict is None and side.outcome in ("crash", "wrong") and not side.reproduced:
        parts.append("not the reported failure")
    if side.verdict not in (side.expected, "inconclusive") and side.status and side.expected:
        parts.append(f"expected {side.expected}")
    return printable("; ".join(filter(None, (*parts, throughput(side)))))


def failure(summary: Summary) -> str:
    failed = [check for check in summary.checks if not check.ok]
    parts = []
    if summary.error:
        own = summary.error.type in ("SetupError", "Skipped")
        error = summary.error
        place = f" in {error.frames[-1].function}" if error.frames and not error.message.strip() else ""
        parts.append(error.message if own else str(error)[:400] + place)
    if failed:
        why = failed[0].detail.strip().partition("\n")[0][:300]
        others = sum(check.detail != NOT_REPORTED for check in failed[1:])
        more = f" (and {others} more)" * bool(others)
        parts.append(f'check "{failed[0].name}" failed{f": {why}" * bool(why)}{more}')
    return "; ".join(parts)


def throughput(side: SideResult) -> str:
    control = side.timed.throughput if side.timed is side.control else None
    text = f"control {rate(control)}" if control else rate(side.throughput) if side.throughput else ""
    return f"{text}, {speed(side.speed)}" if side.speed and side.speed.interval else text


def speed(found: Speed) -> str:
    interval = " to ".join(f"{end:.2f}" for end in found.interval or ())
    return f"{found.ratio:.2f}× before ({found.change}, {CONFIDENCE:.0%} interval {interval})"


def rate(measured: Rate) -> str:
    return f"{figure(measured.value)} {measured.unit}"


def package_changes(changes: Mapping[str, tuple[str | None, str | None]], at_most: int | None = None) -> str:
    shown = [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in changes.items()][
        :at_most
    ]
    return ", ".join(shown) + f" and {len(changes) - len(shown)} more" * (len(shown) < len(changes))


def pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items() if value is not None)
