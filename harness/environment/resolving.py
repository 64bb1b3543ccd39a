"""From a side's requirements to its lock: the committed one, or one resolved now."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from msgspec import structs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness import progress
from harness.environment.bases import Base
from harness.environment.cache import Cache
from harness.environment.index import compile_requirements, day_after_release, end_of, find_files
from harness.environment.interpreter import Interpreter, find_interpreter
from harness.environment.lockfile import Lock, Resolved, committed_text, read_lock, requirements_text
from harness.environment.reported import on_python, python_of, resolve_envfile
from harness.environment.sources import locate
from harness.files import replace_file
from harness.model import BEFORE, EnvFile, Packages, Release, Side, package_name
from harness.scenario.sides import with_extras, with_installed


def resolve_side(base: Base, side: Side, over: Resolved | None, cache: Cache) -> Resolved:
    if side.lock is not None:
        return Resolved(side.packages, Lock(side.lock))
    if side.lock_file and (side.needs_lock or side.lock_file.exists()):
        return _committed(side.lock_file, side)
    if side.lock_file:
        return _unlocked(base, side, over, cache)
    if over and not side.sources and not side.has_own_envfile:
        return replace(over, notes=()) if side.envfile else over
    packages = _inherited(side, over)
    envfile = side.envfile if base.is_locked else None
    python = python_of(envfile, packages) if envfile else base.python_for(packages)
    found = [locate(source, python, cache) for source in side.sources]
    asked = (*packages.under_test, *packages.requirements)
    install = [with_extras(each.requirement, asked) for each in found]
    packages = with_installed(packages, install)
    snapshots = tuple(each.snapshot for each in found if each.snapshot)
    if envfile:
        resolved = resolve_envfile(envfile, packages, python, cache)
        return replace(resolved, checkouts=snapshots, notes=resolved.notes if side.has_own_envfile else ())
    names = ", ".join(each.partition(" @")[0] for each in install) or f"the packages as of {packages.as_of}"
    with progress.step(f"resolving {names}"):
        if releases := [source.requirement for source in side.sources if isinstance(source, Release)]:
            packages = structs.replace(packages, as_of=day_after_release(releases, python))
        prefer = _pins_to_keep(side, over, install) if over else None
        lock = resolve_lock(base.to_resolve(packages), python, prefer)
    notes = _undated(releases, packages, lock) if base.is_locked else ()
    return Resolved(packages, lock, snapshots, notes, is_whole=base.is_locked)


def _pins_to_keep(side: Side, over: Resolved, install: Sequence[str]) -> Lock:
    names = {pin.name for pin in over.lock.all_pins} if side.keeps_pins else set()
    if side.keeps_required:
        names |= set(map(package_name, side.packages.requirements))
    names -= set(map(package_name, install))
    return Lock(requirements_text(pin for pin in over.lock.all_pins if pin.name in names))


def _committed(path: Path, side: Side) -> Resolved:
    lock = read_lock(path, side.packages, side.envfile)
    if minor := lock.header("python"):
        notes = lock.notes if side.has_own_envfile else ()
        return Resolved(on_python(side.packages, minor), lock, notes=notes)
    return Resolved(side.packages, lock)


def _unlocked(base: Base, side: Side, over: Resolved | None, cache: Cache) -> Resolved:
    """A side of a bug whose locks are not written yet."""
    if over and side.over and side.lock_file == side.over.lock_file:
        resolved = over if side.name == BEFORE else replace(over, notes=())
    else:
        releases = tuple(map(Release, side.packages.under_test))
        resolved = resolve_side(base, replace(side, lock_file=None, sources=releases), over, cache)
    if side.over is None and base.is_locked:
        return replace(
            resolved, notes=(*resolved.notes, "no lock yet; `repro env lock` keeps these versions")
        )
    return resolved


def _inherited(side: Side, over: Resolved | None) -> Packages:
    """Its packages, with what only building `over` could tell: the names of its checkouts, and its Python."""
    if over is None or side.has_own_envfile:
        return side.packages
    named = set(map(package_name, side.packages.under_test))
    built = [
        each for each in over.packages.under_test if Requirement(each).url and package_name(each) not in named
    ]
    packages = with_installed(side.packages, built)
    return structs.replace(packages, python=over.packages.python) if side.envfile else packages


def _undated(releases: Sequence[str], packages: Packages, lock: Lock) -> tuple[str, ...]:
    """A note on what is as new as it can be, and so may differ tomorrow."""
    if releases and not packages.as_of:
        names = ", ".join(map(package_name, releases))
        return (f"the index gives no upload date for {names}, so dependencies are today's newest",)
    if names := ", ".join(sorted(lock.undated & {pin.name for pin in lock.all_pins})):
        return (
            f"the index gives no upload dates for {names}: the newest that fit, not as of {packages.as_of}",
        )
    return ()


def write_locks(sides: Sequence[Side]) -> list[Path]:
    """Lock `before`, then each side that has other packages, as near to `before` as it can be."""
    locks: dict[Path, Lock] = {}
    for side in sides:
        if side.lock_file and side.lock_file not in locks and side.envfile:
            locks[side.lock_file] = _write_lock_of_envfile(side.lock_file, side, side.envfile)
        elif side.lock_file and side.lock_file not in locks:
            python = find_interpreter(side.packages.python)
            as_of = side.packages.as_of or day_after_release(side.packages.under_test, python)
            dated = structs.replace(side.packages, as_of=as_of)
            locks[side.lock_file] = resolve_lock(dated, python, next(iter(locks.values()), None))
            for note in _undated(side.packages.under_test, dated, locks[side.lock_file]):
                progress.say(f"{side.name}: {note}")
            replace_file(
                side.lock_file, committed_text(side.packages, locks[side.lock_file], python).encode()
            )
    return list(locks)


def _write_lock_of_envfile(path: Path, side: Side, envfile: EnvFile) -> Lock:
    python = python_of(envfile, side.packages)
    with closing(Cache()) as cache:
        resolved = resolve_envfile(envfile, side.packages, python, cache)
    for note in resolved.notes if side.has_own_envfile else ():
        progress.say(f"{side.name}: {note}")
    replace_file(path, committed_text(side.packages, resolved.lock, python, envfile, resolved.notes).encode())
    return resolved.lock


def resolve_lock(packages: Packages, python: Interpreter, prefer: Lock | None = None) -> Lock:
    """Resolve for every Python that the packages take, keeping the pins of `prefer` where they fit."""
    everything = (*packages.under_test, *packages.requirements)
    bare = set(map(package_name, packages.no_deps))
    options = ["--python", str(python.path), "--python-version", _oldest_python(packages, python)]
    if packages.as_of:
        options += ["--exclude-newer", end_of(packages.as_of)]
        for name, day in _newer_pins(everything, bare, packages.as_of, python).items():
            options += ["--exclude-newer-package", f"{name}={end_of(day)}"]
    whole = _compile([each for each in everything if package_name(each) not in bare], options, prefer)
    alone = _compile(
        [each for each in everything if package_name(each) in bare], [*options, "--no-deps"], prefer
    )
    pins = [*(pin for pin in whole.all_pins if pin.name not in bare), *alone.all_pins]
    return Lock(requirements_text(pins), whole.undated | alone.undated)


def _newer_pins(
    requirements: Sequence[str], bare: set[str], as_of: date, python: Interpreter
) -> dict[str, date]:
    """An explicit pin wins over the date: it and what it needs resolve as of its own release."""
    bounded = [
        text
        for text in requirements
        if any(each.operator not in ("<", "<=", "!=") for each in Requirement(text).specifier)
    ]
    later: dict[str, date] = {}
    for oldest in find_files("\n".join(bounded), python, "--no-deps", "--resolution", "lowest"):
        if oldest.uploaded and oldest.uploaded > as_of:
            options = ["--exclude-newer", end_of(oldest.uploaded)]
            if oldest.name in bare:
                options.append("--no-deps")
            asked = "\n".join(text for text in bounded if package_name(text) == oldest.name)
            for needed in find_files(asked, python, *options):
                later[needed.name] = max(oldest.uploaded, later.get(needed.name, as_of))
    if "torch" in later:  # each release of these fits one torch only, and comes out with it
        later = dict.fromkeys(("torchvision", "torchaudio"), later["torch"] + timedelta(days=1)) | later
    return later


def _compile(requirements: Sequence[str], options: Sequence[str], prefer: Lock | None = None) -> Lock:
    if not requirements:
        return Lock("")
    flags = ("--universal", "--generate-hashes", "--no-header", "--no-annotate")
    found = compile_requirements(
        "\n".join(requirements), *flags, *options, prefer=prefer.text if prefer else ""
    )
    return Lock(found.text, found.undated)


def _oldest_python(packages: Packages, python: Interpreter) -> str:
    """Never later than the one that runs, whose pins would be missing from the lock."""
    takes = SpecifierSet(packages.python)
    oldest = next((f"3.{minor}" for minor in range(9, 30) if f"3.{minor}" in takes), python.version)
    return min(oldest, python.version, key=Version)
