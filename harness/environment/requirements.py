"""What installed packages are, and what they ask of others."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.environment.interpreter import Interpreter

# Some wheels hold these at their top, and a user's own module of such a name must still be found.
_SHIPPED_BY_MISTAKE = {"test", "tests", "docs", "examples", "scripts", "benchmarks", "tools", "utils", "src"}


def installed_in(paths: Sequence[Path]) -> dict[str, Distribution]:
    """Each package that an import would find."""
    found = reversed(list(distributions(path=list(map(str, paths)))))
    return {canonicalize_name(name): package for package in found if (name := package.name)}


def top_level_modules(packages: Iterable[Distribution]) -> tuple[str, ...]:
    records = "".join(package.read_text("RECORD") or "" for package in packages)
    modules = set(re.findall(r"(?m)^(\w+)(?:[/.][^,]*)?\.(?:py|so),", records))
    return tuple(sorted(modules - _SHIPPED_BY_MISTAKE))


def programs_of(packages: Iterable[Distribution]) -> Iterator[Path]:
    for package in packages:
        for path in re.findall(r"(?m)^((?:\.\./)+bin/[^,/]+),", package.read_text("RECORD") or ""):
            yield Path(os.path.normpath(str(package.locate_file(path))))


def needs_of(package: Distribution, extras: Iterable[str], python: Interpreter) -> Iterator[Requirement]:
    return applying(package.requires or (), python, extras)


def applying(
    requirements: Iterable[str], python: Interpreter, extras: Iterable[str] = ()
) -> Iterator[Requirement]:
    """Those whose markers hold, with their names made canonical."""
    settings = [python.markers | {"extra": extra} for extra in ("", *extras)]
    for text in requirements:
        with suppress(ValueError):  # old releases hold requirements that no longer parse
            need = Requirement(text)
            need.name = canonicalize_name(need.name)
            if need.marker is None or any(map(need.marker.evaluate, settings)):
                yield need


def fits(version: str, specifier: SpecifierSet) -> bool:
    """`2.8.0+cu128` fits `==2.8.0`, and a vendor's pre-release fits a range."""
    try:
        return specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return not specifier
