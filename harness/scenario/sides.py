"""Sides: the states of the software that a scenario compares."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from harness.errors import InputError, unknown
from harness.scenario.patch import Patch, read_patch
from harness.scenario.schema import BEFORE, Config, Packages, Verdict, package_name


@dataclass(frozen=True)
class Side:
    name: str
    packages: Packages
    lock_file: Path | None
    """The committed lock. Without one, the packages are resolved when the side is built."""
    patches: tuple[Patch, ...] = ()
    expect: Verdict | None = None
    about: str = ""
    arguments: tuple[str, ...] = ()
    """What selects this side on the command line."""


def with_installed(packages: Packages, requirements: Sequence[str]) -> Packages:
    """`packages` with each requirement under test, in place of any other for the same package."""
    names = set(map(package_name, requirements))

    def others(old: Sequence[str]) -> tuple[str, ...]:
        return tuple(requirement for requirement in old if package_name(requirement) not in names)

    return structs.replace(
        packages,
        under_test=(*others(packages.under_test), *requirements),
        requirements=others(packages.requirements),
    )


def declared_sides(config: Config, folder: Path) -> tuple[Side, ...]:
    """The bug's own sides, `before` first."""
    locks = folder / config.locks
    sides = {BEFORE: Side(BEFORE, config.environment, locks / f"{BEFORE}.txt")}
    for name, declared in config.sides.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"sides: {name!r} is not a name of letters, digits, dots and dashes")
        if name == BEFORE and declared.install:
            raise InputError(f"sides.{BEFORE}.install: give this release in environment.under_test")
        if name != BEFORE and not (declared.install or declared.patch):
            raise InputError(f"sides.{name}: give `install` or `patch`, or it is the same as {BEFORE}")
        files = (declared.patch,) if isinstance(declared.patch, str) else declared.patch
        for file in files:
            if not (folder / file).is_file():
                raise InputError(f'sides.{name}.patch: no file "{file}" in {folder}')
        sides[name] = Side(
            name=name,
            packages=with_installed(config.environment, declared.install),
            lock_file=locks / f"{name if declared.install else BEFORE}.txt",
            patches=tuple(read_patch(folder / file) for file in files),
            expect=None if name == BEFORE else declared.expect,
            about=declared.about,
            arguments=("--side", name),
        )
    return tuple(sides.values())


def choose_sides(sides: Sequence[Side], names: Sequence[str], fixes: Sequence[str]) -> tuple[Side, ...]:
    """`before`, the named sides, and one side for each fix. With neither, all the sides."""
    known = [side.name for side in sides]
    for name in names:
        if name not in known:
            raise unknown("side", name, known)
    if not (names or fixes):
        return tuple(sides)
    chosen = [side for side in sides if side.name in (BEFORE, *names)]
    for number, source in enumerate(fixes, 1):
        name = "fix" if number == 1 else f"fix-{number}"
        if name in names:
            raise InputError(f"--fix needs the name {name!r}, which --side has taken")
        chosen.append(_laid_over(sides[0], name, source))
    return tuple(chosen)


def _laid_over(before: Side, name: str, source: str) -> Side:
    if not source.strip():
        raise InputError("--fix is empty")
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111 (pathlib's raises for an unknown user)
    return replace(
        before,
        name=name,
        patches=(*before.patches, read_patch(path)),
        expect="fixed",
        about=source,
        arguments=("--fix", str(path)),
    )
