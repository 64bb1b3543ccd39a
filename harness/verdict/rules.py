"""The verdict on a side, and whether it is the one expected."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.model import Comparison, Judgement, Speed, Status, Symptom, Verdict
from harness.verdict.speed import MIN_EFFECT

# Both sides run equally often. If they were alike, each failure would be as likely on either, and this
# many would all fall on `before` once in 128 comparisons, whenever the runs are stopped.
FAILURES_AGAINST_LUCK = 7


@dataclass(frozen=True)
class SideRuns:
    """A side's runs: one for each repeat, on the scenario and on its control."""

    main: Sequence[Judgement]
    control: Sequence[Judgement] = ()
    is_identical: bool = False
    """It is another side than `before`, and has the very same code."""
    has_passing_twin: bool = False
    """A side that has the very same code has passed."""
    changes_what_was_right: bool = False
    """An output differs from that of `before`, where it must not."""
    symptom: Symptom | None = None
    """Under a performance signature, if it passes the scenario."""

    @property
    def all(self) -> tuple[Judgement, ...]:
        return (*self.main, *self.control)

    @property
    def reproduced(self) -> bool:
        return self.symptom == "present" or any(run.reproduced for run in self.main)

    @property
    def cannot_tell(self) -> bool:
        return not self.main or any(run.says_nothing for run in self.all)


def _passes(runs: Sequence[Judgement]) -> bool:
    return all(run.outcome == "pass" for run in runs)


def verdict(before: SideRuns, side: SideRuns) -> Verdict:
    given = _verdict_on_runs(before, side)
    return "inconclusive" if given == "fixed" and (side.is_identical or may_be_luck(before, side)) else given


def may_be_luck(before: SideRuns, side: SideRuns) -> bool:
    """Whether the side looks fixed, but `before` passes at times too, and more runs must settle it."""
    if side.is_identical or side.symptom or _verdict_on_runs(before, side) != "fixed":
        return False
    is_flaky = before.has_passing_twin or not all(run.reproduced for run in before.main)
    return is_flaky and sum(run.reproduced for run in before.main) < FAILURES_AGAINST_LUCK


def _verdict_on_runs(before: SideRuns, side: SideRuns) -> Verdict:
    if before.cannot_tell or side.cannot_tell:
        return "inconclusive"
    if any(
        _passes(old) and not _passes(new)
        for old, new in ((before.main, side.main), (before.control, side.control))
    ):
        return "regressed"
    if side.changes_what_was_right:
        return "regressed"
    if "unknown" in (before.symptom, side.symptom) and _passes(before.main):
        return "inconclusive"
    if _passes(before.main) and not before.reproduced:
        return "regressed" if side.symptom == "present" else "unaffected"
    if not before.reproduced:
        return "not-reproduced"
    if side.reproduced:
        return "not-fixed"
    if any(run.failed_checks for run in side.all):
        return "masked"
    return "fixed" if _passes(side.all) else "broken"


def representative(runs: Sequence[Judgement]) -> int:
    """The index of the repeat that stands for them all."""
    rank = [
        (run.says_nothing, run.reproduced, bool(run.failed_checks), run.outcome != "pass") for run in runs
    ]
    return rank.index(max(rank))


def before_status(before: SideRuns, exploring: bool, expected: Verdict | None) -> Status:
    """`expected` is what the caller asked of the other sides. Some verdicts need no bug."""
    if before.cannot_tell or before.symptom == "unknown":
        return Status.COULD_NOT_TELL
    if before.reproduced or exploring or expected in ("unaffected", "regressed", "not-reproduced"):
        return Status.AS_EXPECTED
    return Status.UNEXPECTED


def side_status(given: Verdict, expected: Verdict | None, exploring: bool) -> Status:
    """Under overrides, where the bug is absent and what a known wrong fix does are only findings."""
    if given == expected or (expected is None and given != "inconclusive"):
        return Status.AS_EXPECTED
    if exploring and (expected != "fixed" or given in ("unaffected", "not-reproduced")):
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


def exit_status(comparisons: Iterable[Comparison]) -> Status:
    """Of one request. A limit on slowdown or memory that had no right side to judge has not been met."""
    status, gated, any_right = Status.AS_EXPECTED, False, False
    for comparison in comparisons:
        status = worst([status, Status(comparison.status)])
        gated = gated or (comparison.max_slowdown, comparison.max_memory) != (None, None)
        any_right = any_right or any(side.is_right for side in comparison.sides.values())
    return worst([status, Status.COULD_NOT_TELL]) if gated and not any_right else status


def worst(statuses: Iterable[Status]) -> Status:
    """A verdict that is known to be unexpected matters more than one that is missing."""
    order = (Status.AS_EXPECTED, Status.COULD_NOT_TELL, Status.UNEXPECTED, Status.BAD_INPUT)
    return max(statuses, key=order.index, default=Status.AS_EXPECTED)
