"""Trying one state of a package, and saying whether the bug is in it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct, structs

from harness import progress
from harness.comparison import Workbench, compare
from harness.report import wording
from harness.scenario.resolve import Scenario
from harness.scenario.schema import BEFORE, Outcome
from harness.scenario.sides import Side

State = Literal["bad", "good", "unknown"]


class Step(Struct, frozen=True):
    version: str
    outcome: Outcome
    state: State
    """`unknown` if it did not install, or failed in another way."""
    detail: str


class Boundary(Struct, frozen=True):
    bad: str
    good: str
    change: Literal["fixed", "introduced"]
    untested: tuple[str, ...]
    """What lies between the two and could not be judged."""


class WrongEnd(Exception):
    """One end is not what the user said it is."""

    def __init__(self, step: Step, claimed: State) -> None:
        self.step = step
        what = "passes" if step.state == "good" else f"ends in {step.outcome}: {step.detail}"
        what = "shows the bug" if step.state == "bad" else what
        super().__init__(f"{step.version} was given as {claimed}, but it {what}")


@dataclass
class Trials:
    scenario: Scenario
    bench: Workbench
    steps: list[Step] = field(default_factory=list)

    def verify_ends(self, bad: tuple[str, Side], good: tuple[str, Side]) -> None:
        """The bad end goes first: without a signature, the way it fails becomes one."""
        ends: tuple[tuple[State, tuple[str, Side]], ...] = (("bad", bad), ("good", good))
        for claimed, (version, side) in ends:
            if self.run(version, side) != claimed:
                raise WrongEnd(self.steps[-1], claimed)

    def run(self, version: str, side: Side) -> State:
        alone = replace(side, name=BEFORE, expect=None, about=version, arguments=())
        comparison = compare(replace(self.scenario, sides=(alone,), control=None, exploring=True), self.bench)
        (result,) = comparison.sides
        state: State = "bad" if result.reproduced else "good" if result.outcome == "pass" else "unknown"
        # Whatever the ends reported, a step must report too before it counts as good.
        config = self.scenario.config
        passed = (check.name for check in result.checks if check.ok and len(self.steps) < 2)
        checks = tuple(dict.fromkeys((*config.checks, *passed)))
        config = structs.replace(config, signature=comparison.signature, checks=checks)
        self.scenario = replace(self.scenario, config=config)
        self.steps.append(Step(version, result.outcome, state, wording.printable(wording.failure(result))))
        progress.say(f"{version}: {state}")
        return state
