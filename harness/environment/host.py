"""What `env=host` lays over an interpreter: the packages under test, and what they need and it lacks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness.environment.cache import Cache
from harness.environment.copies import edited_file, found_instead, showing_through, why_not_the_release
from harness.environment.index import compile_requirements, end_of
from harness.environment.installing import overlay_of
from harness.environment.interpreter import Interpreter
from harness.environment.lockfile import Lock, Pin, Resolved, requirements_text
from harness.environment.requirements import applying, fits, installed_in, needs_of
from harness.errors import SetupError
from harness.model import package_name
from harness.text import without_credentials

# These are built for the host's hardware or against its torch, and are why one uses its packages at all.
_THE_HOSTS_OWN = (
    *("torch", "torchvision", "torchaudio", "torchcodec", "triton", "pytorch-triton*", "cuda-*"),
    *("nvidia-*-cu1[0-9]", "xformers", "flash-attn", "flashinfer*", "vllm", "sgl-*", "sglang-kernel"),
    *("transformer-engine*", "apex"),
)


def is_the_hosts_own(name: str) -> bool:
    """Then it is installed only where it is under test."""
    return any(fnmatchcase(name, pattern) for pattern in _THE_HOSTS_OWN)


def lay_over(
    python: Interpreter, side: Resolved, shared: Resolved, cache: Cache
) -> tuple[Resolved, tuple[Path, ...]]:
    """The side with the pins and notes that this adds, and its overlays."""
    layers = _Layers(python, shared, cache)
    if (side.packages, side.lock) != (shared.packages, shared.lock):
        layers = _Layers(python, side, cache, layers)
    notes = (*side.notes, *layers.notes())
    return replace(side, lock=layers.lock(), notes=notes), layers.overlays


class _Layers:
    """Only an installed package tells what it needs, so each step down the dependencies is an overlay.

    A side starts from the dependencies that `before` got, or a change of one could pass for the fix.
    """

    def __init__(
        self, python: Interpreter, side: Resolved, cache: Cache, before: "_Layers | None" = None
    ) -> None:
        self._python, self._side, self._cache = python, side, cache
        self._host = installed_in(python.import_paths)
        self._locks: tuple[Lock, ...] = (side.lock, *(before._locks if before else ()))
        self._dependencies: tuple[Path, ...] = before._dependencies if before else ()
        self._brought: dict[str, Pin] = dict(before._brought) if before else {}
        self._failed: dict[str, str] = dict(before._failed) if before else {}
        self._packages = self._host | installed_in(self._dependencies)
        self._notes: list[str] = []
        pins = side.lock.pins(python)
        tested = [each for each in applying(side.packages.under_test, python) if each.name in pins]
        self._tested = {each.name for each in tested}
        self._required = {each.name: each for each in applying(side.packages.requirements, python)}
        self._required_before: tuple[Requirement, ...] = tuple(before._required.values()) if before else ()
        self._needs = list(self._required.values())
        own = [pins[each.name] for each in tested if not self._holds(each, pins[each.name])]
        first = self._install(own)
        # Where uv installed the host's copy, an edit of it is one of uv's cache too.
        if any(edited_file(self._packages[pin.name]) for pin in own):
            first = self._install(own, "--no-cache")
        self._bring_needs_of(tested)
        self.overlays = (*first, *self._dependencies)
        for pin in own:
            if other := found_instead(self._packages[pin.name], python, self.overlays):
                raise SetupError(f"{python.path} imports {other} in place of {pin.name}; uninstall that")

    def _holds(self, asked: Requirement, pin: Pin) -> bool:
        """Any build of the pinned release will do, unless one was asked for."""
        release = pin.version.partition("+")[0]
        if self._brought.pop(pin.name, None) or not release:
            return False
        if not (self._meets(asked) and self._meets(Requirement(f"{pin.name}=={release}"))):
            return False
        name = f"the host's {pin.name} {self._packages[pin.name].version}"
        why_not = why_not_the_release(self._packages[pin.name], self._python)
        self._notes.append(f"{name} is not used, as {why_not}" if why_not else f"it runs {name}")
        return not why_not

    def _install(self, pins: Sequence[Pin], *options: str) -> tuple[Path, ...]:
        overlays = (overlay_of(self._python, pins, self._cache, *options),) if pins else ()
        self._packages |= installed_in(overlays)
        return overlays

    def _meets(self, need: Requirement) -> bool:
        held = self._brought if need.url else self._packages  # no version tells what an address holds
        return need.name in held and fits(self._packages[need.name].version, need.specifier)

    def _bring_needs_of(self, tested: Sequence[Requirement]) -> None:
        settled, seen = self._tested | self._failed.keys(), set[object]()
        asked = [*tested, *self._required.values()]
        while asked:
            declared = [need for each in asked for need in self._needs_of(each, seen)]
            self._needs += declared
            lacking = [each for each in (*asked, *declared) if each.name not in self._packages]
            unfit = [need for need in declared if need.name in self._packages and not self._meets(need)]
            self._bring(self._replaceable(unfit) - settled)
            names = self._replaceable(lacking) - settled
            try:
                self._bring(names)
            except SetupError as error:  # the script may well do without them
                self._failed |= dict.fromkeys(names, without_credentials(str(error)))
            settled |= {each.name for each in (*unfit, *lacking)}
            asked = [*declared, *(each for each in lacking if each.name in names)]

    def _needs_of(self, asked: Requirement, seen: set[object]) -> Iterator[Requirement]:
        """The host answers for its own packages, but not for their extras."""
        name, key = asked.name, (asked.name, frozenset(asked.extras), asked.name in self._brought)
        is_ours = (
            name in self._tested or name in self._brought or (asked.extras and not is_the_hosts_own(name))
        )
        if key in seen or name not in self._packages or not is_ours:
            return
        seen.add(key)
        is_bare = name in map(package_name, self._side.packages.no_deps)
        for need in needs_of(self._packages[name], asked.extras, self._python):
            required = self._required.get(need.name)
            if not is_bare:
                yield need
            elif need.name in self._packages and not self._meets(need):
                yield required or need
            # peft declares any transformers, and only the bug says with which its fix works.
            if required and name in self._tested and required not in self._required_before:
                yield required

    def _replaceable(self, needs: Iterable[Requirement]) -> set[str]:
        return {
            each.name
            for each in needs
            if not (is_the_hosts_own(each.name) or self._side.leaves_out(each.name))
        }

    def _bring(self, names: Collection[str]) -> None:
        """From a lock, so that sides differ no more than they must."""
        pins = {
            name: pin
            for lock in reversed(self._locks)
            for name, pin in lock.pins(self._python).items()
            if name in names and (not pin.version or fits(pin.version, self._wanted(name)))
        }
        # What a whole lock lacks, the bug does without.
        if not self._side.is_whole and (others := sorted(set(names) - pins.keys())):
            pins |= self._newest(others).pins(self._python)
        self._dependencies = (*self._install([pins[name] for name in sorted(pins)]), *self._dependencies)
        self._brought |= pins

    def _newest(self, names: Sequence[str]) -> Lock:
        text = "\n".join(map(self._requirement, names))
        options = (
            "--no-deps",
            "--generate-hashes",
            "--no-header",
            "--no-annotate",
            f"--python={self._python.path}",
        )
        if as_of := self._side.packages.as_of:
            with suppress(SetupError):  # a release that is asked for may be later
                return Lock(compile_requirements(text, *options, f"--exclude-newer={end_of(as_of)}").text)
        return Lock(compile_requirements(text, *options).text)

    def _wanted(self, name: str) -> SpecifierSet:
        return SpecifierSet(",".join(str(need.specifier) for need in self._needs if need.name == name))

    def _requirement(self, name: str) -> str:
        urls = (f" @ {need.url}" for need in self._needs if need.name == name and need.url)
        return f"{name}{next(urls, self._wanted(name))}"

    def lock(self) -> Lock:
        """With what was brought, so that `repro shell` gets the same."""
        pins = self._side.lock.pins(self._python)
        new = {name: pin for name, pin in self._brought.items() if pin != pins.get(name)}
        kept = (pin for pin in self._side.lock.all_pins if pin.name not in new)
        return Lock(requirements_text([*kept, *new.values()])) if new else self._side.lock

    def notes(self) -> Iterator[str]:
        yield from self._notes
        if self._brought:
            names = ", ".join(f"{name} {self._packages[name].version}" for name in sorted(self._brought))
            yield f"laid over the host, which has none that fits: {names}"
        unmet = {need.name for need in self._needs if not self._meets(need)} - self._tested
        for name in sorted(unmet & self._packages.keys()):
            whose = "" if name in self._brought else "the host's "
            wanted = without_credentials(self._requirement(name).removeprefix(name)).lstrip(" @")
            yield f"{whose}{name} {self._packages[name].version} is kept, but is not {wanted}"
        lacking: dict[str, list[str]] = {}
        for name in sorted(unmet - self._packages.keys()):
            if not self._side.leaves_out(name):
                lacking.setdefault(self._failed.get(name, ""), []).append(name)
        for why, each in lacking.items():
            yield f"the host lacks {', '.join(each)}" + (f", which could not be added: {why}" if why else "")
        for overlay in self.overlays:
            for name in sorted(installed_in([overlay]).keys() & self._host.keys()):
                for file in showing_through(overlay, [self._host[name]])[:1]:
                    yield f"{file} of the host's {name} {self._host[name].version} can still be imported"
