"""Locks: every package of an environment, pinned and hashed, with no index named."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.environment.checkouts import Snapshot
from harness.environment.index import find_files
from harness.environment.interpreter import Interpreter
from harness.errors import SetupError
from harness.files import read_input
from harness.model import EnvFile, Packages, package_name
from harness.text import digest, without_credentials

_REWRITE = "write the lock again with `repro env lock`"
_ENTRY = re.compile(r"(?m)^[ \t]*[^#\s](?:.*\\\n)*.*")
"""A line that is no comment, with the lines that continue it."""


@dataclass(frozen=True)
class Pin:
    requirement: Requirement
    text: str
    """The requirement with its hashes, as uv reads it."""

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def version(self) -> str:
        """Empty for a URL."""
        return str(self.requirement.specifier).lstrip("=")


@dataclass(frozen=True)
class Lock:
    text: str
    undated: frozenset[str] = frozenset()
    """Of a lock that was just resolved as of a date: the packages whose index gives none."""

    @cached_property
    def digest(self) -> str:
        return digest(requirements_text(self.all_pins))

    @cached_property
    def all_pins(self) -> list[Pin]:
        return [_pin(entry[0]) for entry in _ENTRY.finditer(self.text)]

    def pins(self, python: Interpreter) -> dict[str, Pin]:
        """The pins that apply on this machine, by package."""
        return {
            pin.name: pin
            for pin in self.all_pins
            if pin.requirement.marker is None or pin.requirement.marker.evaluate(python.markers)
        }

    def header(self, key: str) -> str | None:
        found = re.search(rf"^# {key}: (.*)", self.text, re.MULTILINE)
        return found[1] if found else None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(re.findall(r"(?m)^# note: (.*)", self.text))


@dataclass(frozen=True)
class Resolved:
    packages: Packages
    """A side's packages, with its sources and date filled in."""
    lock: Lock
    checkouts: tuple[Snapshot, ...] = ()
    notes: tuple[str, ...] = ()
    is_whole: bool = True
    """Whether the lock holds the dependencies. One that was resolved for `env=host` does not."""
    left_out: tuple[str, ...] = ()
    """Patterns of the packages that are not to be installed, unless they are under test."""

    def without(self, patterns: Sequence[str]) -> "Resolved":
        side = replace(self, left_out=tuple(patterns))
        kept = (pin for pin in self.lock.all_pins if not side.leaves_out(pin.name))
        return replace(side, lock=Lock(requirements_text(kept))) if patterns else self

    def leaves_out(self, name: str) -> bool:
        matches = any(fnmatchcase(name, each) for each in self.left_out)
        return matches and name not in map(package_name, self.packages.under_test)


def requirements_text(pins: Iterable[Pin]) -> str:
    return "".join(f"{pin.text}\n" for pin in sorted(pins, key=lambda pin: pin.name))


def read_pins(path: Path) -> Lock:
    lock = Lock(read_input(path))
    _require_pins(path, lock)
    return lock


def read_lock(path: Path, packages: Packages, envfile: EnvFile | None = None) -> Lock:
    if not path.is_file():
        raise SetupError(f"{path}: no such lock; write it with `repro env lock ID`")
    lock = read_pins(path)
    if lock.header("inputs") != _inputs(packages, envfile):
        raise SetupError(f"{path}: the config's packages have changed; update it with `repro env lock`")
    return lock


def _pin(entry: str) -> Pin:
    """Raises ValueError."""
    bare = re.sub(r"\s#.*|\s--hash=\w+:[0-9a-f]+", "", entry.replace("\\\n", " "))
    requirement = Requirement(bare.strip())
    is_exact = [each.operator for each in requirement.specifier] in (["=="], ["==="])
    if not (requirement.url or (is_exact and "*" not in str(requirement.specifier))):
        raise ValueError("not one release")
    return Pin(requirement, entry)


def _require_pins(path: Path, lock: Lock) -> None:
    seen: set[tuple[str, str]] = set()
    for entry in _ENTRY.finditer(lock.text):
        line = lock.text.count("\n", 0, entry.start()) + 1
        try:
            pin = _pin(entry[0])
            if pin.requirement.marker:
                pin.requirement.marker.evaluate()
        except (ValueError, KeyError) as error:
            shown = without_credentials(entry[0].partition("\n")[0])[:60]
            raise SetupError(
                f"{path}:{line}: {shown!r} is not a pin such as name==1.2; {_REWRITE}"
            ) from error
        if (key := (pin.name, str(pin.requirement.marker))) in seen:
            raise SetupError(f"{path}:{line}: {pin.name} is pinned twice; {_REWRITE}")
        seen.add(key)


def committed_text(
    packages: Packages,
    lock: Lock,
    python: Interpreter,
    envfile: EnvFile | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The lock of an ENVFILE holds for one Python, and keeps what could not be installed as listed."""
    remarks = [f"python: {python.minor_version}", *(f"note: {note}" for note in notes)] if envfile else []
    releases = find_files(requirements_text(lock.pins(python).values()), python, "--no-deps")
    return (
        "# Written by `repro env lock`.\n"
        f"# inputs: {_inputs(packages, envfile)}\n"
        f"# download: {sum(each.download_bytes for each in releases) / 1e6:,.0f} MB\n"
        + "".join(f"# {remark}\n" for remark in remarks)
        + without_credentials(requirements_text(lock.all_pins))
    )


def _inputs(packages: Packages, envfile: EnvFile | None) -> str:
    given = {key: value for key, value in msgspec.structs.asdict(packages).items() if value}
    if envfile:
        given["envfile"] = (envfile.entries, envfile.python)
    return digest(msgspec.json.encode(given).decode())
