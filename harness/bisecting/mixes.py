"""The states between two environments, each with a name for the reader."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from harness.bisecting.narrowing import Taken
from harness.bisecting.steps import Boundary, Candidate
from harness.environment.mixing import Mixer, Pins
from harness.model import Culprit, Side

_MOST_NAMED = 2


@dataclass(frozen=True)
class Mixes:
    mixer: Mixer
    good: str
    bad: str
    """The ends' names."""

    def of(self, taken: Taken) -> Candidate:
        mixer, left = self.mixer, set(self.mixer.changed) - taken
        if not (taken and left):
            label = self.bad if taken else self.good
        elif len(taken) <= min(len(left), _MOST_NAMED):
            label = f"{self.good} with {_named(mixer.bad, taken)}"
        elif len(left) <= _MOST_NAMED:
            label = f"{self.bad} with {_named(mixer.good, left)}"
        else:
            label = f"{self.good} with {len(taken)} of the {len(mixer.changed)} changes"
        return Candidate(label, lambda: mixer.side(mixer.mixed(mixer.good, mixer.bad, taken)), taken)

    def with_release(self, state: Candidate, name: str, version: str) -> Candidate:
        @cache
        def side() -> Side:
            return self.mixer.side(self.mixer.with_release(self.pins(state), name, version))

        return Candidate(f"{name} {version}", side, state)

    def put_back(self, state: Candidate, names: Collection[str]) -> Candidate:
        side = self.mixer.side(self.mixer.mixed(self.pins(state), self.mixer.good, names))
        return Candidate(f"{state.label} with {_named(self.mixer.good, names)}", lambda: side, state)

    def pins(self, state: Candidate) -> Pins:
        return self.mixer.pins_of(state.side())

    def changes(self, boundary: Boundary) -> dict[str, Culprit]:
        """Each package in which its two states differ."""
        old, new = self.pins(boundary.good), self.pins(boundary.bad)
        return {
            name: Culprit(name, self.mixer.version(old.get(name)), self.mixer.version(new.get(name)))
            for name in sorted({*old, *new})
            if _named(old, [name]) != _named(new, [name])
        }


def _named(pins: Pins, names: Collection[str]) -> str:
    return ", ".join(
        f"{name} {pins[name].version or pins[name].requirement.url}" if name in pins else f"no {name}"
        for name in sorted(names)
    )
