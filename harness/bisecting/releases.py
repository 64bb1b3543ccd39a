"""Searching the releases of one package, each with the dependencies of its own time."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from packaging.version import InvalidVersion, Version

from harness.bisecting.narrowing import narrow
from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.environment.index import newest_release, releases_below, releases_between
from harness.errors import InputError, unknown
from harness.model import Culprit, Release, Side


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

    return walk.find(line[-1], line[0], closest)


def _listed(package: str, given: str) -> Version:
    near: list[Version] = []
    with suppress(InvalidVersion):
        if found := newest_release(f"{package}=={Version(given)}"):
            return found
        near += islice(releases_below(package, Version(given)), 3)
    if not (newest := newest_release(package)):
        raise InputError(f"the index lists no package {package!r}")
    raise unknown(f"release of {package}", given, sorted({*near, newest}))
