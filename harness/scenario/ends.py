"""What `--good` and `--bad` name: releases, commits, or whole environments."""

import os
import re
from datetime import date
from pathlib import Path

from msgspec import structs

from harness.errors import InputError
from harness.model import BEFORE, BisectRequest, Release, Scenario, Side, Source, package_name
from harness.scenario.envfile import read_envfile
from harness.scenario.sides import laid_over, with_envfile, with_installed


def date_in(end: str) -> date | None:
    if not (found := re.fullmatch(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", end.strip())):
        return None
    try:
        return date(*map(int, found.groups()))
    except ValueError as error:
        raise InputError(f"{end!r} is not a date such as 2025-01-31: {error}") from error


def envfile_in(end: str) -> Path | None:
    """All that does not begin as a version does is a file, so that a mistyped name is said to be missing."""
    path = Path(os.path.expanduser(end)).absolute()  # noqa: PTH111 (pathlib's raises for an unknown user)
    is_file = os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112 (they raise for a long name)
    return path if not date_in(end) and (is_file or not re.match(r"[vV]?\d+([.!][^/]*)?$", end)) else None


def names_environments(request: BisectRequest) -> bool:
    if request.repo:
        return False
    good, bad = (bool(date_in(end) or envfile_in(end)) for end in (request.good, request.bad))
    if good != bad and not request.package:
        raise InputError("give --good and --bad as two releases, or else each as an ENVFILE or a date")
    return good and bad


def checked(request: BisectRequest) -> BisectRequest:
    """With its paths as they can be given again from any folder."""
    flags = [*request.meaning, *["--match"] * bool(request.match), *["--hang"] * request.hang]
    if request.meaning and flags[1:]:
        raise InputError(f"{flags[0]} and {flags[1]} each say what is bad; give one")
    for flag, percent in (("--slower", request.slower), ("--memory", request.memory)):
        if percent is not None and not 0 < percent < 1e6:
            raise InputError(f"{flag} {percent:g}: give a percentage above 0")
    if request.control:
        raise InputError("a search runs no control, so it does not take --control")
    if request.compare and not request.differs:
        raise InputError("--compare names an output for --differs, which is not given")
    if not re.fullmatch(r"([A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)?", request.package):
        raise InputError(f"--package: {request.package!r} is not a package's name")
    for end in (request.good, request.bad):
        if "==" in end and not os.path.exists(end):  # noqa: PTH110
            raise InputError(f"{end}: give the package with --package, and only its version as an end")
        if end.startswith(("/dev/", "/proc/")):
            raise InputError(f"{end}: save it to a file, so that the search can be repeated")
    if not names_environments(request):
        return structs.replace(request, repo=request.repo and str(Path(request.repo).absolute()))
    good, bad = (str(envfile_in(end) or date_in(end)) for end in (request.good, request.bad))
    return structs.replace(request, good=good, bad=bad)


def needs_of_script(request: BisectRequest) -> tuple[tuple[Source, ...], Path | None]:
    """What a script's scenario starts from, in place of `--before`."""
    if not (request.package or names_environments(request)):
        raise InputError("give --package, to say whose releases or commits --good and --bad are")
    files = map(envfile_in, (request.bad, request.good) if names_environments(request) else ())
    return (Release(request.package),) if request.package else (), next(filter(None, files), None)


def start_of(scenario: Scenario) -> Side:
    """A catalog bug's steps stay as near to its lock as they can; a script's resolve as of each step."""
    before = scenario.sides[0]
    return laid_over(before) if before.lock_file else before


def environment_at(end: str, scenario: Scenario, request: BisectRequest) -> Side:
    """A catalog bug's pins stay, but for the packages under test, under `latest` or in the ENVFILE."""
    packages, path = scenario.config.environment, envfile_in(end)
    envfile = read_envfile(path) if path else None
    if scenario.sides[0].lock_file or scenario.sides[0].over:
        listed = (each.name for each in envfile.entries) if envfile else ()
        moving = {*listed, *map(package_name, scenario.config.latest or ())}
        freed = [each for each in packages.requirements if package_name(each) in moving]
        packages = with_installed(with_envfile(with_installed(packages, freed), ""), request.requirements)
    asked = set(map(package_name, (*packages.under_test, *packages.requirements)))
    if request.package and package_name(request.package) not in asked:
        packages = with_installed(packages, [request.package])
    packages = structs.replace(packages, as_of=date_in(end), envfile=path and str(path))
    return Side(BEFORE, packages, envfile=envfile)
