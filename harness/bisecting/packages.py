"""Searching two environments: first for the packages that bring the bug, then for their releases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from harness import progress
from harness.bisecting.mixes import Mixes
from harness.bisecting.narrowing import Gap, Taken, narrow, needed_changes, reachable
from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.environment.index import releases_between
from harness.model import Mark
from harness.text import counted

Place = tuple[Candidate, str]
"""A state, and the release to try in it."""


def bisect_packages(walk: Walk, mixes: Mixes) -> list[Boundary]:
    progress.say(f"{counted(len(mixes.mixer.changed), 'package')} changed")
    search = _Search(walk, mixes)
    return walk.find(mixes.of(Taken()), mixes.of(Taken(mixes.mixer.changed)), search.boundaries)


class _Search:
    def __init__(self, walk: Walk, mixes: Mixes) -> None:
        self._walk, self._mixes, self._mixer = walk, mixes, mixes.mixer
        self._brings, self._uses = self._mixer.brings(), self._mixer.uses()

    def boundaries(self) -> list[Boundary]:
        order = sorted(self._mixer.changed, key=lambda name: len(reachable({name}, self._uses)))
        gaps, found = needed_changes(order, self._brings, self._mark), list[Boundary]()
        self._walk.doubts = list(self._doubts(gaps))
        for gap in reversed(gaps):
            names = gap.bad - gap.good
            start = Boundary(self._mixes.of(gap.good), self._mixes.of(gap.bad))
            # The releases that are named must show the bug together, so each keeps what the last found.
            if found and self._walk.mark(good := self._mixes.put_back(found[-1].bad, names)) == "good":
                start = Boundary(good, found[-1].bad)
            found += self._releases_of(names, start)
        return found

    def _mark(self, taken: Taken) -> Mark:
        """A mix that breaks declared bounds may fail for that reason alone."""
        mark = self._walk.mark(self._mixes.of(taken))
        return "unknown" if mark == "bad" and reachable(taken, self._brings) != taken else mark

    def _doubts(self, gaps: Sequence[Gap]) -> Iterator[str]:
        """The culprits should make the good end bad, and the bad end should be good without them."""
        names = {name for gap in gaps for name in gap.bad - gap.good}
        listed, changed = ", ".join(sorted(names)), self._mixer.changed
        alone = self._mark(reachable(names, self._brings) & gaps[-1].bad)
        without = self._mark(Taken(each for each in changed if not reachable({each}, self._brings) & names))
        if alone == "unknown" and not self._walk.is_cut_short:
            yield f"The change of {listed} could not be judged alone, so another may be needed too"
        if without == "bad":
            yield f"The bad end is bad without the change of {listed} too, so there is another cause"

    def _releases_of(self, names: Taken, start: Boundary) -> Iterator[Boundary]:
        """Of packages that only move together, the one that requires the others is searched first."""
        leader = next((name for name in sorted(names) if reachable({name}, self._uses) >= names), None)
        if leader is None or self._walk.is_cut_short:
            yield replace(start, untested=tuple(sorted(names)))
            return
        found = self._narrow(start, leader, [(start.bad, each) for each in self._between(start, leader)])
        followers = sorted((names | reachable(names, self._brings)) - {leader})
        for name in followers:
            if not found.untested and {leader, name} <= self._mixes.changes(found).keys():
                found = self._narrow(found, name, self._where_they_fit(found, name))
        yield self._concluded(found, leader)
        for name in followers:
            if name not in self._mixes.changes(found) and (also := self._also_needed(found.bad, name)):
                yield (found := self._concluded(also, name))

    def _also_needed(self, bad: Candidate, name: str) -> Boundary | None:
        """A culprit brought this package along, perhaps further than it had to."""
        whole = Boundary(self._mixes.of(Taken()), bad)
        if not ((change := self._mixes.changes(whole).get(name)) and change.good and change.bad):
            return None
        releases = [*self._between(whole, name), change.good]
        fitting = [each for each in releases if self._mixer.allows(self._mixes.pins(bad), name, each)]
        if not fitting or self._walk.mark(good := self._mixes.with_release(bad, name, fitting[-1])) != "good":
            return None
        return self._narrow(Boundary(good, bad), name, [(bad, each) for each in fitting[:-1]])

    def _between(self, found: Boundary, name: str) -> list[str]:
        """Its releases, from the bad state's to the good one's."""
        change = self._mixes.changes(found)[name]
        if not (change.bad and change.good):
            return []
        return list(map(str, releases_between(name, Version(change.bad), Version(change.good))))

    def _where_they_fit(self, found: Boundary, name: str) -> list[Place]:
        releases = self._between(found, name)
        return [
            (state, each)
            for state in (found.bad, found.good)
            for each in releases
            if self._mixer.allows(self._mixes.pins(state), name, each)
        ]

    def _narrow(self, found: Boundary, name: str, places: Sequence[Place]) -> Boundary:
        line = [
            found.bad,
            *(self._mixes.with_release(state, name, each) for state, each in places),
            found.good,
        ]
        low, high = narrow(len(line), lambda at: self._walk.mark(line[at]))
        untested = sorted((each for _, each in places[low : high - 1]), key=Version)
        return Boundary(line[high], line[low], untested=tuple(f"{name} {each}" for each in untested))

    def _concluded(self, found: Boundary, leader: str) -> Boundary:
        changes = self._mixes.changes(found)
        if leader not in changes:  # it stood still in the end, and one that it requires did not
            leader = max(changes, key=lambda name: len(reachable({name}, self._uses)))
        others = [each.in_words for name, each in changes.items() if name != leader]
        remarks = [f"these moved with it, and were not judged apart: {', '.join(others)}"] if others else []
        ends = (self._mixes.pins(state).get(leader) for state in (found.good, found.bad))
        if any(pin and pin.requirement.url for pin in ends):
            remarks.append("one end is a build from a URL, so search its commits with --repo")
        return replace(found, culprit=changes[leader], remark="; ".join(remarks))
