"""The verdict on a side, and whether it is the one expected."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from harness.scenario.schema import Verdict
from harness.verdict.outcome import Finding
from harness.verdict.speed import MIN_EFFECT, Speed


class Status(IntEnum):
    """The exit status."""

    AS_EXPECTED = 0
    UNEXPECTED = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3


@dataclass(frozen=True)
class Findings:
    """A side's runs: one for each repeat, on the scenario and on its control."""

    main: Sequence[Finding]
    control: Sequence[Finding] = ()

    @property
    def all(self) -> tuple[Finding, ...]:
        return (*self.main, *self.control)

    @property
    def reproduced(self) -> bool:
        return any(run.reproduced for run in self.main)

    @property
    def cannot_tell(self) -> bool:
        return not self.main or any(map(_cannot_tell, self.all))


def _cannot_tell(run: Finding) -> bool:
    return run.outcome in ("oom", "timeout", "error", "skipped") and not run.reproduced


def _passes(runs: Sequence[Finding]) -> bool:
    return all(run.outcome == "pass" for run in runs)


def verdict(before: Findings, side: Findings) -> Verdict:
    if before.cannot_tell or side.cannot_tell:
        return "inconclusive"
    if any(
        _passes(old) and not _passes(new)
        for old, new in ((before.main, side.main), (before.control, side.control))
    ):
        return "regressed"
    if _passes(before.main):
        return "unaffected"
    if not before.reproduced:
        return "not-reproduced"
    if side.reproduced:
        return "not-fixed"
    if any(run.failed_checks for run in side.all):
        return "masked"
    return "fixed" if _passes(side.all) else "broken"


def most_telling(runs: Sequence[Finding]) -> int:
    """The index of the repeat that speaks for them all."""
    rank = [
        (_cannot_tell(run), run.reproduced, bool(run.failed_checks), run.outcome != "pass") for run in runs
    ]
    return rank.index(max(rank))


def before_status(before: Findings, exploring: bool) -> Status:
    if before.cannot_tell:
        return Status.COULD_NOT_TELL
    return Status.AS_EXPECTED if before.reproduced or exploring else Status.UNEXPECTED


def side_status(given: Verdict, expected: Verdict | None, exploring: bool) -> Status:
    """Under overrides, where the bug is absent and what a known wrong fix does are only findings."""
    if expected is None and given != "inconclusive":
        return Status.AS_EXPECTED
    if given == expected or (
        exploring and (expected != "fixed" or given in ("unaffected", "not-reproduced"))
    ):
        return Status.AS_EXPECTED
    return Status.COULD_NOT_TELL if given == "inconclusive" else Status.UNEXPECTED


def speed_status(speed: Speed | None, max_slowdown: float) -> Status:
    """A gate that had nothing to measure, or only noise, has not been passed."""
    if speed is None or speed.interval is None:
        return Status.COULD_NOT_TELL
    limit = 1 - max(max_slowdown / 100, MIN_EFFECT)
    if speed.ratio < limit:
        return Status.UNEXPECTED if speed.change == "slower" else Status.COULD_NOT_TELL
    unsure = speed.change == "unknown" and speed.interval[0] < limit
    return Status.COULD_NOT_TELL if unsure else Status.AS_EXPECTED


def worst(statuses: Iterable[Status]) -> Status:
    """A verdict that is known to be unexpected matters more than one that is missing."""
    order = (Status.AS_EXPECTED, Status.COULD_NOT_TELL, Status.UNEXPECTED, Status.BAD_INPUT)
    return max(statuses, key=order.index, default=Status.AS_EXPECTED)
