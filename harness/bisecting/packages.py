"""Searching two environments: first for the packages that bring the bug, then for their releases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from packaging.version import Version

from harness import progress
from harness.bisecting.narrowing import Gap, Taken, narrow, needed_changes, reachable
from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.environment.index import releases_between
from harness.environment.mixing import Mixer, Pins
from harness.model import Culprit, Side
from harness.text import counted

_MOST_NAMED = 2


def bisect_packages(walk: Walk, mixer: Mixer, good: str, bad: str) -> list[Boundary]:
    progress.say(f"{counted(len(mixer.changed), 'package')} changed")
    search = _Search(walk, mixer, good, bad)
    return walk.find(search.mix(Taken()), search.mix(Taken(mixer.changed)), search.boundaries)


@dataclass(frozen=True)
class _Search:
    walk: Walk
    mixer: Mixer
    good: str
    bad: str
    """The ends' names."""

    def boundaries(self) -> list[Boundary]:
        order = sorted(self.mixer.changed, key=lambda name: len(self._used_by(name)))
        gaps = needed_changes(order, self.mixer.brings(), lambda taken: self.walk.mark(self.mix(taken)))
        return list(map(self._within, gaps))

    def mix(self, taken: Taken) -> Candidate:
        left = set(self.mixer.changed) - taken
        if not (taken and left):
            label = self.bad if taken else self.good
        elif min(len(taken), len(left)) <= _MOST_NAMED:
            is_near_good = len(taken) <= len(left)
            end, pins = (self.good, self.mixer.bad) if is_near_good else (self.bad, self.mixer.good)
            named = (self._named(pins, name) for name in sorted(taken if is_near_good else left))
            label = f"{end} with {', '.join(named)}"
        else:
            label = f"{self.good} with {len(taken)} of the {len(self.mixer.changed)} changes"
        return Candidate(label, lambda: self.mixer.side(self.mixer.mixed(taken)), taken)

    def _within(self, gap: Gap) -> Boundary:
        """Of packages that only move together, the one that requires the others is searched first."""
        names, found = sorted(gap.bad - gap.good), Boundary(self.mix(gap.good), self.mix(gap.bad), None)
        leader = next((name for name in names if self._used_by(name).issuperset(names)), None)
        if leader is None or self.walk.is_cut_short:
            return replace(found, untested=tuple(names))
        found = self._over_releases(found, leader, is_bound=False)
        for name in names:
            if name != leader and not found.untested and {leader, name} <= set(self._differing(found)):
                found = self._over_releases(found, name, is_bound=True)
                leader = leader if leader in self._differing(found) else name
        old, new = self._pins(found)
        moved = {
            name: Culprit(name, self.mixer.version(old.get(name)), self.mixer.version(new.get(name)))
            for name in (leader, *self._differing(found))
        }
        others = [each.in_words for name, each in moved.items() if name != leader]
        remarks = [f"these moved with it, and were not judged apart: {', '.join(others)}"] if others else []
        if any(pins[leader].requirement.url for pins in (old, new) if leader in pins):
            remarks.append("one end is a build from a URL, so search its commits with --repo")
        return replace(found, culprit=moved[leader], remark="; ".join(remarks))

    def _over_releases(self, found: Boundary, name: str, is_bound: bool) -> Boundary:
        """With `is_bound`, each release is tried in whichever of the two states declares that it fits."""
        old, new = self._pins(found)
        if not (name in old and name in new and old[name].version and new[name].version):
            return found
        last, first = old[name].version, new[name].version
        between = list(map(str, releases_between(name, Version(first), Version(last))))
        if is_bound:
            places = [(found.bad, each) for each in between if self.mixer.allows(new, name, each)]
            places += [(found.good, each) for each in between if self.mixer.allows(old, name, each)]
        else:
            places = [(found.bad, each) for each in between]
        line = [found.bad, *(self._release(state, name, each) for state, each in places), found.good]
        low, high = narrow(len(line), lambda at: self.walk.mark(line[at]))
        untested = [
            f"{name} {each}" for each in sorted((each for _, each in places[low : high - 1]), key=Version)
        ]
        return Boundary(line[high], line[low], None, tuple(untested))

    def _release(self, state: Candidate, name: str, version: str) -> Candidate:
        @cache
        def side() -> Side:
            return self.mixer.side(self.mixer.with_release(self.mixer.pins_of(state.side()), name, version))

        return Candidate(f"{name} {version}", side, state)

    def _pins(self, found: Boundary) -> tuple[Pins, Pins]:
        return self.mixer.pins_of(found.good.side()), self.mixer.pins_of(found.bad.side())

    def _differing(self, found: Boundary) -> Sequence[str]:
        old, new = self._pins(found)
        return sorted(name for name in {*old, *new} if self._named(old, name) != self._named(new, name))

    def _named(self, pins: Pins, name: str) -> str:
        return f"{name} {pins[name].version or pins[name].requirement.url}" if name in pins else f"no {name}"

    def _used_by(self, name: str) -> Taken:
        return reachable({name}, self._uses)

    @cached_property
    def _uses(self) -> dict[str, set[str]]:
        return self.mixer.uses()
