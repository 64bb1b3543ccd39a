"""Sides: the states of the software that a scenario compares."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs
from packaging.requirements import InvalidRequirement, Requirement

from harness.errors import InputError, SetupError, unknown
from harness.files import read_input_bytes
from harness.model import (
    BEFORE,
    LATEST,
    Checkout,
    Config,
    EnvFile,
    Newest,
    Packages,
    Patch,
    Release,
    Scenario,
    Side,
    Source,
    Url,
    Verdict,
    Wheel,
    package_name,
)
from harness.scenario.diffs import patch_from, read_patch
from harness.scenario.envfile import envfile_from, read_envfile
from harness.text import decode, without_credentials

_PATCH_ENDINGS = (".patch", ".diff")
# A mistyped `env.txt` must not be installed as a package of that name.
_FILE_ENDINGS = (*_PATCH_ENDINGS, ".whl", ".txt", ".yml", ".log")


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


def with_envfile(packages: Packages, envfile: str) -> Packages:
    """Another whole environment, which has its own releases of the packages under test."""
    unpinned = tuple(re.split(r"[\s<>=!~@;(]", each)[0] for each in packages.under_test)
    return structs.replace(packages, under_test=unpinned, as_of=None, envfile=envfile)


def with_extras(requirement: str, replaced: Sequence[str]) -> str:
    """Another release of a package still needs the extras that were asked of it."""
    new = Requirement(requirement)
    same = (Requirement(each) for each in replaced if package_name(each) == package_name(requirement))
    more = {extra for each in same for extra in each.extras} - new.extras
    new.extras |= more
    return str(new) if more else requirement


def declared_sides(config: Config, folder: Path) -> tuple[Side, ...]:
    """The bug's own sides, `before` first."""
    locks = folder / config.locks
    envfile = read_envfile(folder / config.environment.envfile) if config.environment.envfile else None
    plain = Side(BEFORE, config.environment, locks / f"{BEFORE}.txt", config.needs_lock, envfile)
    sides = {BEFORE: plain}
    for name, declared in config.sides.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"sides: {name!r} is not a name of letters, digits, dots and dashes")
        if name == LATEST:
            raise InputError(f"sides.{LATEST}: this name is kept for the top-level key `{LATEST}`")
        if name == BEFORE and declared.install:
            raise InputError(f"sides.{BEFORE}.install: give this release in environment.under_test")
        if name == BEFORE and declared.envfile:
            raise InputError(f"sides.{BEFORE}.envfile: give this file as environment.envfile")
        if name == BEFORE and declared.set:
            raise InputError(f"sides.{BEFORE}.set: give these values in `params` or `variables`")
        if name != BEFORE and not (declared.install or declared.patch or declared.envfile or declared.set):
            raise InputError(
                f"sides.{name}: give `install` or `patch` or `set`, or it is the same as {BEFORE}"
            )
        files = (declared.patch,) if isinstance(declared.patch, str) else declared.patch
        for file in files:
            if not (folder / file).is_file():
                raise InputError(f'sides.{name}.patch: no file "{file}" in {folder}')
        packages = with_envfile(plain.packages, declared.envfile) if declared.envfile else plain.packages
        sides[name] = Side(
            name=name,
            packages=with_installed(packages, declared.install),
            lock_file=locks / f"{name if declared.install or declared.envfile else BEFORE}.txt",
            needs_lock=config.needs_lock,
            envfile=read_envfile(folder / declared.envfile) if declared.envfile else envfile,
            patches=tuple(read_patch(folder / file) for file in files),
            settings=tuple(
                f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in declared.set.items()
            ),
            expect=None if name == BEFORE else declared.expect,
            about=declared.about,
            over=None if name == BEFORE and envfile else plain,
        )
    return tuple(sides.values())


def latest_side(scenario: Scenario) -> tuple[Side, ...]:
    """The newest releases, if the bug's script supports them. Once upstream has fixed it, they must pass."""
    config, before = scenario.config, laid_over(scenario.sides[0])
    if not config.latest:
        return ()
    released = any(
        each.install and not each.patch and each.expect == "fixed" for each in config.sides.values()
    )
    side = replace(
        before,
        name=LATEST,
        packages=scenario.on_latest.config.environment if scenario.on_latest else before.packages,
        envfile=None,
        patches=(),
        expect="fixed" if released else None,
        about=f"the newest {' and '.join(config.latest)}",
        sources=tuple(map(Newest, config.latest)),
        keeps_pins=False,
    )
    return (side,)


def named_sides(sides: Sequence[Side], names: Sequence[str]) -> tuple[Side, ...]:
    """`before`, and those that are named."""
    known = [side.name for side in sides]
    for name in names:
        if name not in known:
            raise unknown("side", name, known)
    return tuple(side for side in sides if side.name in (BEFORE, *names))


def sides_of_fixes(before: Side, name: str, fixes: Sequence[str], expect: Verdict | None) -> Iterator[Side]:
    """A side for each `--fix` or `--after`. `name` is that of the option, and of the first side."""
    for number, text in enumerate(fixes, 1):
        side = replace(
            laid_over(before),
            name=name if number == 1 else f"{name}-{number}",
            expect=expect or "fixed",
            insists=expect is not None,
            about=without_credentials(text),
        )
        if is_setting(text):
            yield replace(side, settings=(text,))
            continue
        fix = read_fix(f"--{name}", text)
        if isinstance(fix, Patch):
            yield replace(side, patches=(*before.patches, fix))
        elif isinstance(fix, EnvFile):
            yield replace(side, packages=with_envfile(side.packages, str(fix.path)), envfile=fix)
        else:
            # With no lock to keep to, each release gets the dependencies of its own time.
            keeps_pins = bool(before.lock_file) or not isinstance(fix, Release)
            yield replace(side, sources=(fix,), keeps_pins=keeps_pins)


def is_setting(fix: str) -> bool:
    return re.match(r"[\w.]+=(?!=)", fix) is not None and not os.path.exists(fix)  # noqa: PTH110


def laid_over(before: Side) -> Side:
    """A side that is the same as `before`, until it is given something to differ by."""
    packages = structs.replace(before.packages, as_of=None)
    return replace(before, packages=packages, lock_file=None, sources=(), over=before)


def project_folder(checkout: Path) -> Path:
    for folder in (checkout, checkout / "python"):
        if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
            return folder
    raise SetupError(f"{checkout}: no pyproject.toml or setup.py in it, or in its python/ folder")


def read_before(words: Sequence[str]) -> tuple[tuple[Source, ...], Path | None]:
    """What the words of `--before` install, and the ENVFILE that those win over."""
    found = [_source_or_file("--before", word, prefers_release=True) for word in words]
    files = [each for each in found if isinstance(each, Path)]
    for file in files:
        if file.suffix.lower() in _PATCH_ENDINGS:
            raise InputError(f"--before {file}: a patch can only be a side to judge; give it as --after")
    if files[1:]:
        raise InputError(f"--before takes one ENVFILE, and {files[1]} is a second")
    return tuple(each for each in found if not isinstance(each, Path)), next(iter(files), None)


def read_fix(option: str, text: str) -> Source | Patch | EnvFile:
    path = _source_or_file(option, text)
    if not isinstance(path, Path):
        return path
    data = read_input_bytes(path)  # once, as it may be a pipe
    if path.suffix.lower() in _PATCH_ENDINGS or re.search(r"(?m)^(@@ -\d|diff --git )", decode(data)):
        return patch_from(path, data)
    return envfile_from(path, decode(data))


def _source_or_file(option: str, text: str, prefers_release: bool = False) -> Source | Path:
    """With `prefers_release`, a folder that is no project does not hide the package of its name."""
    if not text.strip():
        raise InputError(f"{option} is empty")
    if re.match(r"(git\+\w+|https?|ssh|file)://", text):
        return Url(text if re.match(r"git\+|.*\.(whl|zip|tar\.gz)$", text) else f"git+{text}")
    if not (path := _path_in(text)):
        with suppress(InvalidRequirement):
            return Release(str(Requirement(text)))
        shown = without_credentials(text)
        raise InputError(f"{option} {shown}: no such file or folder, and not a requirement such as name==1.2")
    if path.is_dir():
        try:
            project_folder(path)
        except SetupError as error:
            if prefers_release and re.fullmatch(r"[A-Za-z0-9]+([_.-][A-Za-z0-9]+)*", text):
                return Release(text)
            raise InputError(str(error)) from error
        return Checkout(path)
    return Wheel(path) if path.suffix == ".whl" and path.is_file() else path


def repeatable_before(words: Sequence[str]) -> tuple[str, ...]:
    sources = (_source_or_file("--before", word, prefers_release=True) for word in words)
    return tuple(
        without_credentials(word) if isinstance(source, Release) else repeatable(word)
        for word, source in zip(words, sources, strict=True)
    )


def repeatable(fix: str) -> str:
    """The fix as it can be stored, and given again from any folder."""
    return fix if is_setting(fix) else str(_path_in(fix) or without_credentials(fix))


def _path_in(fix: str) -> Path | None:
    # pathlib's own two functions raise for an unknown user and for a long name.
    path = Path(os.path.expanduser(fix)).absolute()  # noqa: PTH111
    is_named_like_one = "://" not in fix and fix.lower().endswith(_FILE_ENDINGS)
    return path if is_named_like_one or os.path.exists(path) else None  # noqa: PTH110
