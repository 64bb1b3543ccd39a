"""What `repro bisect` found."""

from collections.abc import Sequence
from pathlib import Path

from harness.bisecting.trials import Boundary, Step
from harness.report.console import show, table


def sentence(package: str, boundary: Boundary) -> str:
    old, new = (boundary.bad, boundary.good)[:: 1 if boundary.change == "fixed" else -1]
    start = f"{package}: the bug was {boundary.change} in"
    if boundary.untested:
        return f"{start} the range after {old}, up to {new}; could not judge {', '.join(boundary.untested)}"
    return f"{start} {new} (last {'bad' if old == boundary.bad else 'good'}: {old})"


def print_steps(steps: Sequence[Step], conclusion: str, folder: Path) -> None:
    rows = [(step.version, step.outcome, step.state, step.detail) for step in steps]
    show(table(("tried", "outcome", "state", "detail"), rows))
    show(conclusion)
    show(f"logs and records: {folder}")
