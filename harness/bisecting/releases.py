"""Searching the releases of one package, each with the dependencies of its own time."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from packaging.version import InvalidVersion, Version

from harness.bisecting.narrowing import narrow
from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.environment.index import newest_release, releases_below, releases_between
from harness.errors import InputError, unknown
from harness.execution.placement import place
from harness.model import Culprit, Release, Side, package_name


def bisect_releases(walk: Walk, start: Side, package: str, good: str, bad: str) -> list[Boundary]:
    def candidate(version: Version) -> Candidate:
        return Candidate(str(version), lambda: replace(start, sources=(Release(f"{package}=={version}"),)))

    first, last = _listed(package, bad), _listed(package, good)
    if first == last:
        raise InputError("--bad and --good are the same release")
    line = list(map(candidate, [first, *releases_between(package, first, last), last]))

    def closest() -> list[Boundary]:
        low, high = narrow(len(line), lambda at: walk.mark(line[at]))
        untested = sorted((each.label for each in line[low + 1 : high]), key=Version)
        culprit = Culprit(package, line[high].label, line[low].label)
        return [Boundary(line[high], line[low], culprit, tuple(untested), is_fix=first < last)]

    (found,) = walk.find(line[-1], line[0], closest)
    if not walk.is_cut_short and (others := _others_that_differ(walk, found, package)):
        walk.notes[f"these differ between the two as well: {others}. Give dates to judge them apart"] = None
    return [found]


def _others_that_differ(walk: Walk, found: Boundary, package: str) -> str:
    config, session = walk.scenario.config, walk.session
    device = place(config, session.inventory).device
    old, new = (
        session.builder.build(config, each.side(), device).packages for each in (found.good, found.bad)
    )
    names = sorted(name for name in {*old, *new} - {package_name(package)} if old.get(name) != new.get(name))
    return ", ".join(Culprit(name, old.get(name), new.get(name)).in_words for name in names)


def _listed(package: str, given: str) -> Version:
    near: list[Version] = []
    with suppress(InvalidVersion):
        if found := newest_release(f"{package}=={Version(given)}"):
            return found
        near += islice(releases_below(package, Version(given)), 3)
    if not (newest := newest_release(package)):
        raise InputError(f"the index lists no package {package!r}")
    raise unknown(f"release of {package}", given, sorted({*near, newest}))
