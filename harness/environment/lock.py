"""Locks: every package of an environment, pinned and hashed, with no index named."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.environment.interpreter import Interpreter, find_interpreter
from harness.environment.releases import day_after_release, find_releases
from harness.environment.tools import uv
from harness.errors import SetupError
from harness.files import digest, read_input, without_credentials
from harness.scenario.schema import Packages, package_name
from harness.scenario.sides import Side


@dataclass(frozen=True)
class Pin:
    requirement: Requirement
    text: str
    """The requirement with its hashes, as uv reads it."""

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)


@dataclass(frozen=True)
class Lock:
    text: str

    @cached_property
    def digest(self) -> str:
        return digest(requirements_text(self.all_pins))

    @cached_property
    def all_pins(self) -> list[Pin]:
        entries = re.findall(r"^\w(?:.*\\\n)*.*", self.text, re.MULTILINE)
        return [Pin(Requirement(entry.partition(" \\\n")[0]), entry) for entry in entries]

    def pins(self, python: Interpreter) -> dict[str, Pin]:
        """The pins that apply on this machine, by package."""
        here = {"python_version": python.minor_version, "python_full_version": python.version}
        return {
            pin.name: pin
            for pin in self.all_pins
            if pin.requirement.marker is None or pin.requirement.marker.evaluate(here)
        }

    def header(self, key: str) -> str | None:
        found = re.search(rf"^# {key}: (.*)", self.text, re.MULTILINE)
        return found[1] if found else None


def requirements_text(pins: Iterable[Pin]) -> str:
    return "".join(f"{pin.text}\n" for pin in sorted(pins, key=lambda pin: pin.name))


def read_lock(path: Path, packages: Packages) -> Lock:
    if not path.is_file():
        raise SetupError(f"{path}: no such lock; write it with `repro env lock`")
    lock = Lock(read_input(path))
    if lock.header("inputs") != _inputs(packages):
        raise SetupError(f"{path}: the config's packages have changed; update it with `repro env lock`")
    return lock


def write_locks(sides: Sequence[Side]) -> list[Path]:
    """Lock `before`, then each side that has other packages, as near to `before` as it can be."""
    locks: dict[Path, Lock] = {}
    for side in sides:
        if side.lock_file and side.lock_file not in locks:
            python = find_interpreter(side.packages.python)
            as_of = side.packages.as_of or day_after_release(side.packages.under_test, python)
            dated = msgspec.structs.replace(side.packages, as_of=as_of)
            locks[side.lock_file] = resolve_lock(dated, python, next(iter(locks.values()), None))
            partial = side.lock_file.with_suffix(".partial")
            partial.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(committed_text(side.packages, locks[side.lock_file], python), encoding="utf-8")
            partial.replace(side.lock_file)
    return list(locks)


def committed_text(packages: Packages, lock: Lock, python: Interpreter) -> str:
    releases = find_releases(requirements_text(lock.pins(python).values()), python, "--no-deps")
    return (
        "# Written by `repro env lock`.\n"
        f"# inputs: {_inputs(packages)}\n"
        f"# download: {sum(each.download_bytes for each in releases) / 1e6:,.0f} MB\n"
        + without_credentials(requirements_text(lock.all_pins))
    )


def resolve_lock(packages: Packages, python: Interpreter, prefer: Lock | None = None) -> Lock:
    """Resolve for every Python that the packages take, keeping the pins of `prefer` where they fit."""
    everything = (*packages.under_test, *packages.requirements)
    bare = set(map(package_name, packages.no_deps))
    options = ["--python", str(python.path), "--python-version", _oldest_python(packages, python)]
    if packages.as_of:
        options += ["--exclude-newer", _end_of(packages.as_of)]
        for name, day in _newer_pins(everything, bare, packages.as_of, python).items():
            options += ["--exclude-newer-package", f"{name}={_end_of(day)}"]
    whole = _compile([each for each in everything if package_name(each) not in bare], options, prefer)
    alone = _compile([each for each in everything if package_name(each) in bare], [*options, "--no-deps"])
    return Lock(requirements_text([*(pin for pin in whole if pin.name not in bare), *alone]))


def _newer_pins(
    requirements: Sequence[str], bare: set[str], as_of: date, python: Interpreter
) -> dict[str, date]:
    """An explicit pin wins over the date: it and what it needs resolve as of its own release."""
    bounded = {
        package_name(text): text
        for text in requirements
        if any(each.operator not in ("<", "<=", "!=") for each in Requirement(text).specifier)
    }
    later: dict[str, date] = {}
    for oldest in find_releases("\n".join(bounded.values()), python, "--no-deps", "--resolution", "lowest"):
        if oldest.uploaded and oldest.uploaded > as_of:
            options = ("--exclude-newer", _end_of(oldest.uploaded), *["--no-deps"] * (oldest.name in bare))
            for needed in find_releases(bounded[oldest.name], python, *options):
                later[needed.name] = max(oldest.uploaded, later.get(needed.name, as_of))
    return later


def _end_of(day: date) -> str:
    return f"{day}T23:59:59Z"


def _compile(requirements: Sequence[str], options: Sequence[str], prefer: Lock | None = None) -> list[Pin]:
    if not requirements:
        return []
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as folder:
        # uv keeps the versions that it finds in its output file.
        output = Path(folder, "lock.txt")
        output.write_text(prefer.text if prefer else "", encoding="utf-8")
        flags = ("--universal", "--generate-hashes", "--no-header", "--no-annotate")
        uv("pip", "compile", "-", "--output-file", output, *flags, *options, stdin="\n".join(requirements))
        return Lock(output.read_text("utf-8")).all_pins


def _oldest_python(packages: Packages, python: Interpreter) -> str:
    takes = SpecifierSet(packages.python)
    return next((f"3.{minor}" for minor in range(9, 30) if f"3.{minor}" in takes), python.version)


def _inputs(packages: Packages) -> str:
    given = {key: value for key, value in msgspec.structs.asdict(packages).items() if value}
    return digest(msgspec.json.encode(given).decode())
