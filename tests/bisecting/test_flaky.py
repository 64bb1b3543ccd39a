"""The rules for repeating a step, with seeded dice in place of the runs."""

import random
from types import SimpleNamespace

import pytest

from harness.bisecting.by_failure import ByFailure
from harness.bisecting.narrowing import narrow
from harness.bisecting.steps import Boundary, Candidate, NoCulprit
from harness.model import BisectRequest
from harness.selection import select_one

LINE = [Candidate(str(number), None) for number in range(16)]


class WithDice(ByFailure):
    def __init__(self, scenario, rate, seed):
        super().__init__(scenario, None, is_new_failure=False)
        self.dice, self.rate = random.Random(seed), rate
        self.first_good = self.dice.randrange(1, len(LINE))

    def _compare(self, candidate, judge):
        fails = LINE.index(candidate) < self.first_good and self.dice.random() < self.rate
        outcome = "crash" if fails else "pass"
        result = SimpleNamespace(outcome=outcome, runs=1, failures=int(fails), reproduced=fails, failure="")
        return SimpleNamespace(sides={"before": result})

    def _require_time(self):
        pass

    def is_right(self):
        def closest():
            bad, good = narrow(len(LINE), lambda at: self.mark(LINE[at]))
            return [Boundary(LINE[good], LINE[bad], None)]

        try:
            (found,) = self.find(LINE[-1], LINE[0], closest)
        except NoCulprit:
            return False
        return found.good == LINE[self.first_good]


@pytest.mark.parametrize(("rate", "at_least"), [(1, 300), (2 / 3, 291), (1 / 3, 291)])
def test_a_flaky_bug_is_placed_rightly(rate, at_least):
    scenario = select_one(BisectRequest(script="tokenizers-overflow-lost", good="1", bad="2"))
    assert sum(WithDice(scenario, rate, seed).is_right() for seed in range(300)) >= at_least
