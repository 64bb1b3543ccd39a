"""The lock of a side: the committed one, or one resolved now."""

from dataclasses import dataclass

from msgspec import structs

from harness import progress
from harness.environment.cache import Cache
from harness.environment.interpreter import Interpreter
from harness.environment.lock import Lock, read_lock, requirements_text, resolve_lock
from harness.environment.releases import day_after_release, pinned_to_newest
from harness.environment.sources import requirement_for
from harness.scenario.schema import LATEST, Packages, package_name
from harness.scenario.sides import Side, with_installed


@dataclass(frozen=True)
class Locked:
    packages: Packages
    """The side's packages, with its source and date filled in."""
    lock: Lock


def lock_side(side: Side, python: Interpreter, cache: Cache, over: Locked | None, host: bool) -> Locked:
    if side.lock_file:
        return Locked(side.packages, read_lock(side.lock_file, side.packages))
    if over and not (side.install or side.source):
        return over
    install = [*side.install, *([requirement_for(side.source, python, cache)] if side.source else [])]
    if side.name == LATEST:
        # Pinned first, or a conflict would quietly resolve to an older release.
        install = list(map(pinned_to_newest, install))
    packages = with_installed(side.packages, install)
    if host:
        packages = structs.replace(packages, requirements=(), no_deps=packages.under_test)
    with progress.step(f"resolving {', '.join(each.partition(' @')[0] for each in install)}"):
        if side.install and side.name != LATEST:
            packages = structs.replace(packages, as_of=day_after_release(side.install, python))
        prefer = None
        if over and side.keeps_pins:
            replaced = set(map(package_name, install))
            prefer = Lock(requirements_text(pin for pin in over.lock.all_pins if pin.name not in replaced))
        return Locked(packages, resolve_lock(packages, python, prefer))
