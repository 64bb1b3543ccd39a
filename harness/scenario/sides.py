"""Sides: the states of the software that a scenario compares."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs
from packaging.requirements import InvalidRequirement, Requirement

from harness.errors import InputError, SetupError, unknown
from harness.files import without_credentials
from harness.scenario.patch import Patch, read_patch
from harness.scenario.schema import BEFORE, LATEST, Config, Packages, Verdict, package_name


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
    install: tuple[str, ...] = ()
    """Without a lock file: the releases under test, as of which the other packages resolve."""
    source: Path | str | None = None
    """Without a lock file: a wheel, a checkout or a git URL to put under test."""
    over: "Side | None" = None
    """The side whose environment this one is laid over, where it can be."""
    keeps_pins: bool = True
    """Whether the versions in `over` are kept wherever they fit."""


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
    plain = Side(BEFORE, config.environment, locks / f"{BEFORE}.txt", arguments=("--side", BEFORE))
    sides = {BEFORE: plain}
    for name, declared in config.sides.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"sides: {name!r} is not a name of letters, digits, dots and dashes")
        if name == LATEST:
            raise InputError(f"sides.{LATEST}: this name is kept for the top-level key `{LATEST}`")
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
            over=plain,
        )
    return tuple(sides.values())


def latest_side(config: Config, sides: Sequence[Side]) -> tuple[Side, ...]:
    """The newest releases, if the bug's script supports them. Once upstream has fixed it, they must pass."""
    if not config.latest:
        return ()
    released = any(
        each.install and not each.patch and each.expect == "fixed" for each in config.sides.values()
    )
    side = replace(
        laid_over(sides[0]),
        name=LATEST,
        patches=(),
        expect="fixed" if released else None,
        about=f"the newest {' and '.join(config.latest)}",
        arguments=("--side", LATEST),
        install=config.latest,
        keeps_pins=False,
    )
    return (side,)


def choose_sides(
    sides: Sequence[Side], on_request: Sequence[Side], names: Sequence[str], fixes: Sequence[str]
) -> tuple[Side, ...]:
    """`before`, the named sides, and one side for each fix. With neither, all of `sides`."""
    known = [side.name for side in (*sides, *on_request)]
    for name in names:
        if name not in known:
            raise unknown("side", name, known)
    if not (names or fixes):
        return tuple(sides)
    chosen = [side for side in (*sides, *on_request) if side.name in (BEFORE, *names)]
    for name, fix in _numbered("fix", fixes):
        if name in names:
            raise InputError(f"--fix needs the name {name!r}, which --side has taken")
        chosen.append(_candidate(sides[0], name, "--fix", fix))
    return tuple(chosen)


def check_sides(before: Side, afters: Sequence[str]) -> tuple[Side, ...]:
    """With no lock to keep to, each release gets the dependencies of its own time."""
    sides = (_candidate(before, name, "--after", fix) for name, fix in _numbered("after", afters))
    return (before, *(replace(side, keeps_pins=not side.install) for side in sides))


def laid_over(before: Side) -> Side:
    """A side that is the same as `before`, until it is given something to differ by."""
    packages = structs.replace(before.packages, as_of=None)
    return replace(before, packages=packages, lock_file=None, install=(), source=None, over=before)


def project_folder(checkout: Path) -> Path:
    for folder in (checkout, checkout / "python"):
        if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
            return folder
    raise SetupError(f"{checkout}: no pyproject.toml or setup.py in it, or in its python/ folder")


def _numbered(name: str, items: Sequence[str]) -> list[tuple[str, str]]:
    return [(f"{name}-{number}" if number > 1 else name, item) for number, item in enumerate(items, 1)]


def _candidate(before: Side, name: str, option: str, fix: str) -> Side:
    if not fix.strip():
        raise InputError(f"{option} is empty")
    about = without_credentials(fix)
    side = replace(laid_over(before), name=name, expect="fixed", about=about, arguments=(option, about))
    if re.match(r"(git\+\w+|https?|ssh|file)://", fix):
        return replace(side, source=fix if re.match(r"git\+|.*\.(whl|zip|tar\.gz)$", fix) else f"git+{fix}")
    path = Path(os.path.expanduser(fix)).absolute()  # noqa: PTH111 (pathlib's raises for an unknown user)
    if not os.path.exists(path) and not fix.lower().endswith((".patch", ".diff", ".whl")):  # noqa: PTH110
        with suppress(InvalidRequirement):
            return replace(side, install=(str(Requirement(fix)),))
        raise InputError(f"{option} {about}: no such file or folder, and not a requirement such as name==1.2")
    side = replace(side, arguments=(option, str(path)))
    if path.is_dir():
        try:
            project_folder(path)
        except SetupError as error:
            raise InputError(str(error)) from error
    elif path.suffix != ".whl" or not path.is_file():
        return replace(side, patches=(*before.patches, read_patch(path)))
    return replace(side, source=path)
