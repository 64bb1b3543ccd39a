"""Trying one state of the software, and keeping what was tried."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

from harness import progress
from harness.comparison import compare
from harness.errors import SetupError
from harness.model import BEFORE, Comparison, Culprit, Mark, Scenario, Side, Status, Step, Verdict
from harness.session import Session
from harness.text import printable
from harness.verdict.judge import Judge

STEP = "step"
_MOST_RETURNS = 3  # to a boundary that did not hold


@dataclass(frozen=True)
class Candidate:
    label: str
    side: Callable[[], Side] = field(compare=False)
    """Making it may take a download, so that waits until it is tried."""
    context: Hashable = None
    """Tells apart those that have the same label."""


@dataclass(frozen=True)
class Boundary:
    """The closest good and bad states that were found."""

    good: Candidate
    bad: Candidate
    culprit: Culprit | None = None
    """None if several packages could not be judged apart."""
    untested: tuple[str, ...] = ()
    is_fix: bool = False
    """The good one is the newer."""
    remark: str = ""


class NoCulprit(Exception):
    """An end is not what the user said it is, or no one step makes the difference."""

    def __init__(self, why: str, status: Status) -> None:
        super().__init__(why)
        self.status = status


class OutOfTime(Exception):
    pass


class Walk(ABC):
    """The steps of one search. Each kind has its own meaning of bad."""

    what: ClassVar[str]
    """What is searched for, in words."""

    def __init__(self, scenario: Scenario, session: Session) -> None:
        self.scenario, self.session = replace(scenario, control=None, exploring=True, is_step=True), session
        self.steps: dict[Candidate, Step] = {}
        self.notes: dict[str, None] = {}
        self.doubts: list[str] = []
        """Sentences that the conclusion must not go without."""
        self.confidence: float | None = None
        self.is_cut_short = False

    @abstractmethod
    def _verify_ends(self, good: Candidate, bad: Candidate) -> None:
        """Raises NoCulprit."""

    @abstractmethod
    def _judge(self, candidate: Candidate) -> Step:
        """It runs only what it has not run yet."""

    @abstractmethod
    def _confirm(self, boundary: Boundary) -> bool:
        """False if more runs changed its mind about either state."""

    def find(
        self, good: Candidate, bad: Candidate, narrow: Callable[[], Sequence[Boundary]]
    ) -> list[Boundary]:
        """One wrong step leads a search astray, and then ends up at the boundary. So that is tried again."""
        refuted = Counter[tuple[Boundary, ...]]()
        while True:
            self._verify_ends(good, bad)
            found = list(narrow())
            with suppress(OutOfTime):
                if not all(map(self._confirm, found)):
                    refuted[tuple(found)] += 1
                    if refuted[tuple(found)] > _MOST_RETURNS:
                        why = f"the step from {found[0].good.label} to {found[0].bad.label} did not hold"
                        raise NoCulprit(why, Status.COULD_NOT_TELL)
                    progress.say("that did not hold, so the search goes on")
                    continue
            return found

    def mark(self, candidate: Candidate) -> Mark:
        """Once time is up, nothing more can be judged, which leaves the range that is known."""
        try:
            step = self._judge(candidate)
        except OutOfTime:
            return "unknown"
        except SetupError as error:
            step = Step(candidate.label, "error", "unknown", str(error))
        self._keep(candidate, step)
        return step.state

    def _keep(self, candidate: Candidate, step: Step) -> None:
        step = Step(printable(step.version), step.outcome, step.state, printable(step.detail), step.tries)
        if step != self.steps.get(candidate):
            self.steps[candidate] = step
            number = list(self.steps).index(candidate) + 1
            tries = f", tried {step.tries} times" if step.tries > 1 else ""
            progress.say(f"step {number}, {step.version}: {step.state}{tries}")

    def _compare(
        self,
        before: Candidate,
        other: Candidate | None = None,
        judge: Judge | None = None,
        expect: Verdict | None = None,
    ) -> Comparison:
        named = [(BEFORE, before, None), *([(STEP, other, expect)] if other else [])]
        try:
            self._require_time()
            sides = tuple(
                replace(each.side(), name=name, expect=verdict, about=each.label)
                for name, each, verdict in named
            )
            comparison = compare(replace(self.scenario, sides=sides), self.session, judge)
        except CancelledError:
            self._require_time()
            raise
        self.notes |= {f"stand-in, {each.name}: {each.detail}": None for each in comparison.stand_ins}
        if other and before not in self.steps:  # what others are held to is good if it runs
            result = comparison.sides[BEFORE]
            mark: Mark = "good" if result.outcome == "pass" else "unknown"
            self._keep(before, Step(before.label, result.outcome, mark, result.failure))
        return comparison

    def _require_time(self) -> None:
        """A time limit closes the session, which also ends the job that is running."""
        if self.session.closed.is_set():
            self.is_cut_short = True
            raise OutOfTime

    def _require_end(self, end: Candidate, claimed: Mark, instead: str) -> None:
        """`instead` says what it means for this end to have the other mark."""
        if (mark := self.mark(end)) == claimed:
            return
        self._require_time()
        step = self.steps[end]
        is_judged = mark != "unknown" and step.outcome != "error"
        what = instead if is_judged else f"ends in {step.outcome}: {step.detail}"
        is_told = is_judged or step.outcome in ("crash", "wrong")
        status = Status.UNEXPECTED if is_told else Status.COULD_NOT_TELL
        raise NoCulprit(f"{end.label} was given as {claimed}, but it {what}", status)
