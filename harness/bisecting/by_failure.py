"""Bad is a run that shows the bug. One failure settles that; a pass may be luck."""

from collections import defaultdict
from dataclasses import dataclass

from harness.bisecting.luck import chance_of_passing, runs_to_rule_out
from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.model import BEFORE, Mark, Scenario, SideResult, Step
from harness.session import Session
from harness.verdict.judge import EndsJudge
from harness.verdict.rules import FAILURES_AGAINST_LUCK

_RUNS_OF_THE_BAD_END = 15  # a bug that shows one run in three passes them all once in 438 searches
_RUNS_IN_A_SHORT_SEARCH = 12
_LUCK_IN_A_STEP, _LUCK_AT_THE_BOUNDARY = 0.05, 0.005


@dataclass
class _Tally:
    failures: int = 0
    passes: int = 0
    others: int = 0
    shown: SideResult | None = None

    @property
    def runs(self) -> int:
        return self.failures + self.passes + self.others

    @property
    def mark(self) -> Mark:
        return "bad" if self.failures else "unknown" if self.others else "good"


class ByFailure(Walk):
    what = "the bug"

    def __init__(self, scenario: Scenario, session: Session, is_new_failure: bool) -> None:
        super().__init__(scenario, session)
        self._is_new_failure = is_new_failure
        self._new_failure: str | None = None
        self._ends = EndsJudge(scenario.config.signature)
        self._tallies: defaultdict[Candidate, _Tally] = defaultdict(_Tally)

    def _verify_ends(self, good: Candidate, bad: Candidate) -> None:
        """The bad end goes first: without a signature, the way it fails becomes one."""
        self._good_end, self._bad_end, self.confidence = good, bad, None
        is_known_bug = self._is_new_failure and self.scenario.config.signature
        self._require_end(bad, "bad", "has no new failure" if is_known_bug else "passes")
        self._ends.end_step()
        self._require_end(good, "good", "shows the bug")
        self._ends.end_step()

    def _judge(self, candidate: Candidate) -> Step:
        tally = self._tallies[candidate]
        wanted = _RUNS_OF_THE_BAD_END if candidate == self._bad_end else self._passes_needed()
        self._run_while_good(candidate, wanted)
        shown = tally.shown
        assert shown
        rate = f"in {tally.failures} of {tally.runs} runs: " if tally.failures and tally.passes else ""
        return Step(candidate.label, shown.outcome, tally.mark, rate + shown.failure, tally.runs)

    def _confirm(self, boundary: Boundary) -> bool:
        self._look_for_luck(boundary)
        bad, good = self._tallies[boundary.bad], self._tallies[boundary.good]
        if self._is_flaky() and good.mark == "good":
            most_runs = self.scenario.config.max_repeats
            while bad.failures + bad.others < FAILURES_AGAINST_LUCK and bad.runs < most_runs:
                self._run(boundary.bad)
            rate = bad.failures, bad.passes
            self._run_while_good(boundary.good, runs_to_rule_out(_LUCK_AT_THE_BOUNDARY, *rate))
            self.confidence = (self.confidence or 1) * (1 - chance_of_passing(good.passes, *rate))
        self.mark(boundary.bad)
        return self.mark(boundary.good) == "good"

    def _look_for_luck(self, boundary: Boundary) -> None:
        """A flaky bug gives itself away if the bad step passes, or the good one fails."""
        runs = sum(each.runs for each in self._tallies.values())
        more = [boundary.bad, boundary.good, boundary.bad]
        if boundary.good != self._good_end:  # which has the user's word for it too
            more *= 2
        if runs + 2 <= _RUNS_IN_A_SHORT_SEARCH:
            del more[_RUNS_IN_A_SHORT_SEARCH - runs :]
        for candidate in more:
            if not self._is_flaky():
                self._run(candidate)

    def _is_flaky(self) -> bool:
        return any(each.failures and each.passes for each in self._tallies.values())

    def _passes_needed(self) -> int:
        bad = [each for each in self._tallies.values() if each.failures]
        rate = sum(each.failures for each in bad), sum(each.passes for each in bad)
        return runs_to_rule_out(_LUCK_IN_A_STEP, *rate) if self._is_flaky() else 1

    def _run_while_good(self, candidate: Candidate, runs: int) -> None:
        tally = self._tallies[candidate]
        while tally.mark == "good" and tally.runs < min(runs, self.scenario.config.max_repeats):
            self._run(candidate)

    def _run(self, candidate: Candidate) -> None:
        result, tally = self._compare(candidate, judge=self._ends).sides[BEFORE], self._tallies[candidate]
        if not tally.failures:
            tally.shown = result
        if candidate == self._bad_end and not self.scenario.config.signature and _lacks_a_module(result):
            self._is_new_failure = True  # no signature is learnt from that, but the good end will tell
        mark = self._mark_of(result)
        tally.passes += result.runs if mark == "good" else result.runs - result.failures
        tally.failures += result.failures if mark == "bad" else 0
        tally.others += result.failures if mark == "unknown" else 0

    def _mark_of(self, result: SideResult) -> Mark:
        if result.outcome == "pass":
            return "good"
        if not self._is_new_failure:
            return "bad" if result.reproduced else "unknown"
        if result.reproduced and self.scenario.config.signature:
            return "good"
        if result.log is None or result.outcome == "skipped":
            return "unknown"
        failure = result.failure if _lacks_a_module(result) else result.way_of_failing
        self._new_failure = self._new_failure or failure
        return "bad" if failure == self._new_failure else "unknown"


def _lacks_a_module(result: SideResult) -> bool:
    return result.error is not None and result.error.type == "ModuleNotFoundError"
