"""Environments between two others: some packages from each, or one of them in another release."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from importlib.metadata import Distribution
from pathlib import Path

from msgspec import structs
from packaging.requirements import Requirement

from harness.environment.build import Builder, Environment
from harness.environment.cache import Cache
from harness.environment.index import compile_requirements, day_after_release, end_of
from harness.environment.installing import overlay_of
from harness.environment.lockfile import Lock, Pin, requirements_text
from harness.environment.reported import on_python
from harness.environment.requirements import fits, installed_in, needs_of
from harness.errors import InputError, SetupError
from harness.model import BEFORE, Config, EnvFile, Listed, Side

Pins = Mapping[str, Pin]


class Mixer:
    def __init__(
        self, config: Config, good: Side, bad: Side, device: str, builder: Builder, cache: Cache
    ) -> None:
        self._cache = cache
        self._versions: dict[str, str] = {}
        self._needs: dict[str, list[Requirement]] = {}
        """Both by a pin's text."""
        new = builder.build(config, bad, device)
        self._python = new.python
        self._packages = on_python(new.resolved.packages, new.python.minor_version)
        # A mix has one Python, so both ends get that of the bad one.
        old = builder.build(
            config,
            replace(good, packages=structs.replace(good.packages, python=self._packages.python)),
            device,
        )
        self.notes = old.resolved.notes, new.resolved.notes
        self.good, self.bad = self._read(old), self._read(new)
        # The same release may come with other hashes or markers.
        self.bad |= {
            name: pin for name, pin in self.good.items() if name in self.bad and _is_same(pin, self.bad[name])
        }
        changed = [name for name in self.good | self.bad if self.good.get(name) != self.bad.get(name)]
        if not changed:
            raise InputError("--good and --bad have the same packages here, so there is nothing to search")
        self.changed = sorted(changed)
        self._unmet = {
            (name, need.name)
            for end in (self.good, self.bad)
            for name, pin in end.items()
            for need in self.needs(pin)
            if not self.meets(end, need)
        }
        """Real environments break declared bounds. One that an end lives without binds no mix."""

    @staticmethod
    def mixed(pins: Pins, end: Pins, names: Collection[str]) -> Pins:
        """`pins`, with these packages as that end has them, or lacks them."""
        kept = {name: pin for name, pin in pins.items() if name not in names}
        return kept | {name: end[name] for name in names if name in end}

    def brings(self) -> dict[str, set[str]]:
        """For each changed package, those that must change with it for all declared needs to be met."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for name in self.changed:
            for needed in self._unmet_in(self.good, name, self.bad.get(name)):
                found[name].add(needed.name)
            for needed in self._unmet_in(self.bad, name, self.good.get(name)):
                found[needed.name].add(name)
        return dict(found)

    def uses(self) -> dict[str, set[str]]:
        found: defaultdict[str, set[str]] = defaultdict(set)
        for name, pin in (*self.good.items(), *self.bad.items()):
            found[name] |= {need.name for need in self.needs(pin)}
        return dict(found)

    def with_release(self, pins: Pins, name: str, version: str) -> Pins:
        """Only what that release rules out moves with it: to an end's version, or else to one of its time."""
        wanted, moved = [Requirement(f"{name}=={version}")], dict[str, Pin]()
        as_of = day_after_release([str(wanted[0])], self._python)
        while wanted:
            if (need := wanted.pop(0)).name not in moved:
                moved[need.name] = self._pin_for(need, as_of)
                wanted += self._unmet_in({**pins, **moved}, need.name, moved[need.name])
        return {**pins, **moved}

    def allows(self, pins: Pins, name: str, version: str) -> bool:
        bounds = (
            need for each, pin in pins.items() for need in self.needs(pin) if (each, name) not in self._unmet
        )
        return all(fits(version, need.specifier) for need in bounds if need.name == name)

    def side(self, pins: Pins) -> Side:
        """Any package that changed may be at fault, as in any ENVFILE."""
        listed = EnvFile(Path("a mix"), tuple(map(Listed, self.changed)))
        packages = structs.replace(self._packages, envfile=str(listed.path), as_of=None)
        return Side(BEFORE, packages, envfile=listed, lock=requirements_text(pins.values()))

    def pins_of(self, side: Side) -> Pins:
        return Lock(side.lock or "").pins(self._python)

    def version(self, pin: Pin | None) -> str | None:
        return (pin.version or self._versions[pin.text]) if pin else None

    def meets(self, pins: Pins, need: Requirement) -> bool:
        return need.name in pins and fits(self.version(pins[need.name]) or "", need.specifier)

    def needs(self, pin: Pin) -> list[Requirement]:
        if pin.text not in self._needs:
            self._note(pin, installed_in([overlay_of(self._python, [pin], self._cache)])[pin.name])
        return self._needs[pin.text]

    def _unmet_in(self, pins: Pins, name: str, pin: Pin | None) -> list[Requirement]:
        needs = self.needs(pin) if pin else []
        return [need for need in needs if (name, need.name) not in self._unmet and not self.meets(pins, need)]

    def _pin_for(self, need: Requirement, as_of: date | None) -> Pin:
        for end in (self.good, self.bad):
            if self.meets(end, need):
                return end[need.name]
        asked = f"{need.name}{need.specifier}"
        flags = (
            "--no-deps",
            "--generate-hashes",
            "--no-header",
            "--no-annotate",
            f"--python={self._python.path}",
        )
        with suppress(SetupError):  # what it needs may have come out a few days after it
            if as_of:
                return Lock(
                    compile_requirements(asked, *flags, f"--exclude-newer={end_of(as_of)}").text
                ).all_pins[0]
        return Lock(compile_requirements(asked, *flags).text).all_pins[0]

    def _read(self, environment: Environment) -> dict[str, Pin]:
        pins = environment.resolved.lock.pins(self._python)
        installed = installed_in([*environment.overlays, *environment.python.import_paths])
        for name, pin in pins.items():
            self._note(pin, installed[name])
        return pins

    def _note(self, pin: Pin, package: Distribution) -> None:
        self._versions[pin.text] = package.version
        self._needs[pin.text] = list(needs_of(package, (), self._python))


def _is_same(one: Pin, other: Pin) -> bool:
    return (one.requirement.url, one.requirement.specifier) == (
        other.requirement.url,
        other.requirement.specifier,
    )
