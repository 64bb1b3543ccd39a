"""What scenarios would fetch: the wheels of their locks, and what their checkpoints are built from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness import progress
from harness.environment.archive import Item, Manifest, add_all, writing
from harness.environment.bases import Base, base_for
from harness.environment.build import Builder
from harness.environment.cache import Cache
from harness.environment.host import is_the_hosts_own
from harness.environment.installing import overlay_of, packed_key
from harness.environment.interpreter import Interpreter, find_interpreter
from harness.environment.lockfile import Resolved
from harness.environment.requirements import applying, needs_of
from harness.environment.wheels import UnzippedWheel, fetch_wheels
from harness.errors import InputError, SetupError
from harness.execution.checkpoints import fetch_source, packed_source_key
from harness.model import Scenario
from harness.text import digest


def pack(scenarios: Iterable[Scenario], minors: Sequence[str], out: Path, cache: Cache) -> Manifest:
    """`minors` are the other machine's Pythons. Without any, it has the one that a run here would take."""
    builder, listed = Builder(cache), list(scenarios)
    for scenario in listed:
        if not all(side.lock_file and side.lock_file.exists() for side in scenario.sides):
            raise InputError(
                f"{scenario.bug} needs its locks to run offline; write them with `repro env lock`"
            )
    items: dict[str, Item] = {}
    with writing(out) as archive:
        for scenario in listed:
            with progress.step(f"fetching the packages of {scenario.bug}"):
                items |= {item.key: item for item in _items(scenario, minors, builder, cache)}
        return add_all(archive, list(dict.fromkeys(each.bug for each in listed)), list(items.values()))


def _items(scenario: Scenario, minors: Sequence[str], builder: Builder, cache: Cache) -> Iterator[Item]:
    config, base = scenario.config, base_for(scenario.config.host_python)
    sides = [builder.resolved(base, side) for side in scenario.sides]
    for side in {each.lock: each for each in sides}.values():
        for python in _pythons(minors, base, side):
            if base.is_locked:
                wheels = fetch_wheels(side.lock.pins(python).values(), python, cache)
            else:
                required = applying(side.packages.requirements, python)
                asked = [each for each in required if not is_the_hosts_own(each.name)]
                asked += applying(side.packages.under_test, python)
                wheels = _with_dependencies(asked, side, python, cache)
            for wheel in wheels:
                yield Item(packed_key(wheel.pin) + digest(wheel.tag), wheel.file_name, wheel.zip_into)
    if config.downloads:
        progress.say(f"{scenario.bug}: the weights and data that it downloads at this scale are not packed")
    for source in _hub_ids(scenario):
        write = partial(_fetch_model, source, config.remote_code, sides[0], cache)
        yield Item(packed_source_key(source, config.remote_code), f"config of {source}", write)


def _pythons(minors: Sequence[str], base: Base, side: Resolved) -> Iterator[Interpreter]:
    """They need not be installed here. Early releases of one may need more, such as async-timeout."""
    here = base.python_for(side.packages)
    takes = SpecifierSet(side.packages.python if base.is_locked else "")
    for minor in [each for each in minors if f"{each}.99" in takes] or [here.minor_version]:
        early, late = (Interpreter(here.path, f"{minor}.{patch}") for patch in (0, 99))
        yield from (late,) if side.lock.pins(early) == side.lock.pins(late) else (early, late)


def _with_dependencies(
    asked: Sequence[Requirement], side: Resolved, python: Interpreter, cache: Cache
) -> list[UnzippedWheel]:
    """All that `env=host` could lay over a host, as nothing is known here of what that one has."""
    pins = side.lock.pins(python)
    seen: set[tuple[str, frozenset[str]]] = set()
    wheels: dict[str, UnzippedWheel] = {}
    while new := {(each.name, frozenset(each.extras)) for each in asked if each.name in pins} - seen:
        seen |= new
        if missing := [pins[name] for name in {name for name, _ in new} - wheels.keys()]:
            wheels |= {wheel.pin.name: wheel for wheel in fetch_wheels(missing, python, cache)}
        needs = (need for name, extras in new for need in needs_of(wheels[name].package, extras, python))
        asked = [need for need in needs if not is_the_hosts_own(need.name)]
    return [wheels[name] for name in sorted(wheels)]


def _hub_ids(scenario: Scenario) -> list[str]:
    """A model type or a file needs no network: the other machine builds its checkpoint by itself."""
    configs = [scenario.config_of(side, control) for side in scenario.sides for control in (False, True)]
    sources = {source for config in configs for source in config.shrunk.values() if "/" in source}
    return sorted(each for each in sources if not os.path.exists(scenario.folder / Path(each).expanduser()))  # noqa: PTH110


def _fetch_model(source: str, remote_code: bool, side: Resolved, cache: Cache, folder: Path) -> None:
    """With the side's own client of the hub, and without installing its torch."""
    python = find_interpreter(side.packages.python)
    wheels = _with_dependencies([Requirement("huggingface-hub")], side, python, cache)
    if not wheels:
        raise SetupError(f"cannot fetch {source}, as the bug's lock has no huggingface-hub")
    fetch_source(
        source, remote_code, python, overlay_of(python, [each.pin for each in wheels], cache), folder
    )
