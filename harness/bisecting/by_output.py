"""Bad is an output other than that of the good end."""

from harness.bisecting.steps import STEP, Boundary, Candidate, NoCulprit, Walk
from harness.model import BEFORE, OutputChange, Scenario, Status, Step
from harness.session import Session


class ByOutput(Walk):
    what = "the other output"

    def __init__(self, scenario: Scenario, session: Session) -> None:
        super().__init__(scenario, session)
        self._names: set[str] = set()
        """Of the outputs in which the ends differ. What others do in between is another matter."""

    def _verify_ends(self, good: Candidate, bad: Candidate) -> None:
        self._good, self._bad = good, bad
        self.mark(bad)
        if good in self.steps:
            self._require_end(good, "good", "")
        self._require_end(bad, "bad", f"gives the same outputs as {good.label}")

    def _judge(self, candidate: Candidate) -> Step:
        return self.steps.get(candidate) or self._beside(self._good, candidate, candidate == self._bad)

    def _confirm(self, boundary: Boundary) -> bool:
        good, bad = boundary.good, boundary.bad
        if (good, bad) != (self._good, self._bad) and (step := self._beside(good, bad, True)).state != "bad":
            why = step.detail or "they are the same but for rounding"
            raise NoCulprit(
                f"no one step makes {self.what}: {bad.label} differs from {self._good.label}, "
                f"but not surely from {good.label}: {why}",
                Status.COULD_NOT_TELL,
            )
        return True

    def _beside(self, base: Candidate, other: Candidate, is_decisive: bool) -> Step:
        """Where a difference decides, `base` must give the same output several more times."""
        sides = self._compare(base, other, expect="unaffected" if is_decisive else None).sides
        before, side = sides[BEFORE], sides[STEP]
        if side.outcome != "pass" or before.outcome != "pass":
            return Step(
                other.label, side.outcome, "unknown", side.failure or f"{base.label}: {before.failure}"
            )
        changes = [each for each in side.outputs if each.name in self._names or not self._names]
        if differing := [each for each in changes if each.change == "differs"]:
            self._names = self._names or {each.name for each in differing}
            return Step(other.label, "pass", "bad", _in_words(differing[0]))
        if unsteady := [each for each in changes if each.change == "unsteady"]:
            return Step(other.label, "pass", "unknown", _in_words(unsteady[0]).replace(BEFORE, base.label, 1))
        if not changes:
            return Step(
                other.label, "pass", "unknown", "it has no output, so give --compare or call probe.record"
            )
        return Step(other.label, "pass", "good", "")


def _in_words(change: OutputChange) -> str:
    return f"{change.name}: {change.detail}"
