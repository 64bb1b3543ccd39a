"""What a search tried and found."""

from typing import Literal

from msgspec import Struct

from harness.model.vocabulary import Outcome

Mark = Literal["bad", "good", "unknown"]


class Step(Struct, frozen=True):
    version: str
    """A release or a commit, an end as it was given, or the packages that were taken from the bad end."""
    outcome: Outcome
    state: Mark
    """`unknown` if it did not install, failed in another way, or could not be measured."""
    detail: str
    tries: int = 1
    """How often it was run or measured."""


class Culprit(Struct, frozen=True):
    package: str
    good: str | None
    bad: str | None
    """The closest two releases or commits. None stands for the package not being installed."""

    @property
    def in_words(self) -> str:
        if self.good is None:
            return f"{self.package} {self.bad} being added"
        if self.bad is None:
            return f"{self.package} {self.good} being removed"
        return f"{self.package} {self.good} → {self.bad}"


class Bisection(Struct, frozen=True, kw_only=True):
    package: str
    bad: str | None = None
    good: str | None = None
    """Those of the first culprit. Both are None if there is none."""
    change: Literal["fixed", "introduced"] | None = None
    culprits: tuple[Culprit, ...] = ()
    """The bug needs all of them."""
    untested: tuple[str, ...] = ()
    """What lies between good and bad, and could not be judged."""
    confidence: float | None = None
    """That the last good step did not pass by luck, where the bug shows only at times."""
    is_cut_short: bool = False
    """By its time limit."""
    steps: tuple[Step, ...]
    conclusion: str
    notes: tuple[str, ...] = ()
    status: int
