"""Bad is slower, or larger. A machine's speed drifts, so each step is measured beside the good end."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median_low
from typing import NamedTuple

from harness.bisecting.steps import STEP, Boundary, Candidate, NoCulprit, Walk
from harness.model import BEFORE, MEMORY_NAMES, Comparison, Mark, MemoryKind, Scenario, Status, Step
from harness.session import Session
from harness.verdict.memory import MIN_BYTES

_MOST_READINGS = 3


class Reading(NamedTuple):
    """What a state costs, over what the other costs."""

    ratio: float
    low: float
    high: float


class Span(NamedTuple):
    """Two costs, over that of the good end, between which a step is looked for."""

    low: float
    high: float

    @property
    def rise(self) -> float:
        return self.high / self.low

    def at(self, share: float) -> float:
        return self.low * math.pow(self.rise, share)


class ByMeasure(Walk):
    def __init__(self, scenario: Scenario, session: Session, percent: float) -> None:
        super().__init__(scenario, session)
        self._limit = 1 + percent / 100
        self._readings: defaultdict[tuple[Candidate, Candidate], list[Reading]] = defaultdict(list)
        self._unmeasured: dict[tuple[Candidate, Candidate], Step] = {}
        self._looked_at_again: set[Candidate] = set()
        self._spans: list[Span] = []
        """Those still to search, once the middle of the whole has no large step. The last is next."""

    @abstractmethod
    def _reading(self, comparison: Comparison) -> Reading | str:
        """Or why there is none."""

    @abstractmethod
    def _in_words(self, ratio: float) -> str: ...

    def _verify_ends(self, good: Candidate, bad: Candidate) -> None:
        self._good, self._bad = good, bad
        self._measure(good, bad, lambda readings: _agree(readings, self._reaches_the_limit))
        if good in self.steps and self.steps[good].state == "unknown":
            self._require_end(good, "good", "")
        whole = self._typical(good, bad)
        seen = f"has {self._in_words(whole.ratio)} of {good.label}" if whole else ""
        self._require_end(bad, "bad", seen)

    def _judge(self, candidate: Candidate) -> Step:
        pair = self._good, candidate
        if candidate == self._good:
            return self.steps[candidate]
        if candidate != self._bad:
            self._measure(*pair, self._is_clear)
        if not (reading := self._typical(*pair)):
            return self._unmeasured[pair]
        is_bad = (
            self._reaches_the_limit(reading) if candidate == self._bad else self._is_past_the_middle(reading)
        )
        mark: Mark = "bad" if is_bad else "good"
        return Step(candidate.label, "pass", mark, self._in_words(reading.ratio), len(self._readings[pair]))

    def _confirm(self, boundary: Boundary) -> bool:
        """The two are measured beside each other, which a chance reading of either would not survive."""
        pair, whole = (boundary.good, boundary.bad), self._whole()
        least = math.sqrt(min(self._limit, whole))

        def is_a_step(reading: Reading) -> bool:
            return reading.low > 1 and reading.ratio >= least

        self._measure(*pair, lambda readings: _agree(readings, is_a_step))
        reading, span = self._typical(*pair), self._span()
        beside = [Span(span.low, self._level(boundary.good)), Span(self._level(boundary.bad), span.high)]
        largest_beside = max(each.rise for each in beside)
        if reading and is_a_step(reading) and reading.ratio >= min(self._limit, largest_beside):
            step = f"{boundary.bad.label} has {self._in_words(reading.ratio)} of {boundary.good.label}"
            self.notes[f"{step}; the bad end has {self._in_words(whole)} of the good one"] = None
            return True
        if unsure := [each for each in pair if each not in (self._good, *self._looked_at_again)]:
            self._looked_at_again.update(unsure)
            for each in unsure:
                self._measure(self._good, each, lambda _: False)
            return False
        # A larger step may lie before this one, or after it.
        self._spans[-1:] = sorted(
            (each for each in beside if least <= each.rise < span.rise), key=lambda each: each.rise
        )
        if self._spans:
            return False
        seen = f"has {self._in_words(reading.ratio)} of" if reading else "could not be measured beside"
        raise NoCulprit(
            f"no one step makes {self.what}: {pair[1].label} {seen} {pair[0].label}. "
            "It may have come a little at a time",
            Status.COULD_NOT_TELL,
        )

    def _measure(self, base: Candidate, other: Candidate, is_enough: Callable[[list[Reading]], bool]) -> None:
        readings = self._readings[base, other]
        while len(readings) < _MOST_READINGS and (base, other) not in self._unmeasured:
            if readings and is_enough(readings):
                return
            comparison = self._compare(base, other)
            before, side = comparison.sides[BEFORE], comparison.sides[STEP]
            if failed := [each for each in (side, before) if each.outcome != "pass"]:
                found: Reading | str = f"{failed[0].about}: {failed[0].failure}"
            else:
                found = self._reading(comparison)
            if isinstance(found, Reading):
                readings.append(found)
            else:
                why = found.removeprefix(f"{other.label}: ")
                self._unmeasured[base, other] = Step(other.label, side.outcome, "unknown", why)

    def _typical(self, base: Candidate, other: Candidate) -> Reading | None:
        return median_low(readings) if (readings := self._readings[base, other]) else None

    def _whole(self) -> float:
        return median_low(self._readings[self._good, self._bad]).ratio

    def _reaches_the_limit(self, reading: Reading) -> bool:
        """The user's figure is often a rounded one, and so is ours, so three quarters of it will do."""
        return reading.low > 1 and reading.ratio >= self._limit**0.75

    def _level(self, candidate: Candidate) -> float:
        reading = self._typical(self._good, candidate)
        return reading.ratio if reading else 1

    def _span(self) -> Span:
        return self._spans[-1] if self._spans else Span(1, self._whole())

    def _is_past_the_middle(self, reading: Reading) -> bool:
        return reading.ratio > self._span().at(0.5)

    def _is_clear(self, readings: Sequence[Reading]) -> bool:
        """One reading will do if it lies near an end. Its interval knows nothing of a process's luck."""
        first, span = readings[0], self._span()
        is_near_an_end = not span.at(0.25) < first.ratio < span.at(0.75)
        is_sure = is_near_an_end and not first.low < span.at(0.5) < first.high
        return is_sure or _agree(readings, self._is_past_the_middle)


def _agree(readings: Sequence[Reading], holds: Callable[[Reading], bool]) -> bool:
    return len(readings) > 1 and len(set(map(holds, readings))) == 1


class BySpeed(ByMeasure):
    what = "the slowdown"

    def _reading(self, comparison: Comparison) -> Reading | str:
        speed = comparison.sides[STEP].speed
        if speed is None:
            return "nothing was timed, so call probe.measure, or give fork=false"
        if speed.interval is None:
            return "there was no time for enough samples, so raise timing_seconds"
        return Reading(1 / speed.ratio, 1 / speed.interval[1], 1 / speed.interval[0])

    def _in_words(self, ratio: float) -> str:
        return f"{1 / ratio:#.2g}× the speed" if ratio > 10 else f"{1 / ratio:.2f}× the speed"


class ByMemory(ByMeasure):
    what = "the rise in memory"
    _of: MemoryKind | None = None
    """Whichever rose more between the ends."""

    def _reading(self, comparison: Comparison) -> Reading | str:
        old, new = (comparison.sides[name].peaks for name in (BEFORE, STEP))
        self._of = self._of or max(old.keys() & new.keys(), key=lambda of: new[of] / old[of], default=None)
        if self._of not in old or self._of not in new:
            return "its peak memory was not measured"
        peak, base = new[self._of], old[self._of]
        return Reading(peak / base, (peak - MIN_BYTES) / base, (peak + MIN_BYTES) / base)

    def _in_words(self, ratio: float) -> str:
        return f"{ratio:.2f}× the {MEMORY_NAMES[self._of or 'host']}"
