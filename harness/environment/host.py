"""What `env=host` lays over an interpreter: the packages under test, and dependencies that do not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.environment.cache import Cache
from harness.environment.index import compile_requirements, end_of
from harness.environment.installing import overlay_of
from harness.environment.interpreter import Interpreter
from harness.environment.lockfile import Lock, Pin, Resolved, requirements_text
from harness.environment.requirements import fits, installed_in, needs_of

# These are built for the host's hardware or against its torch, and are why one uses its packages at all.
_THE_HOSTS_OWN = (
    *("torch", "torchvision", "torchaudio", "torchcodec", "triton", "pytorch-triton*", "cuda-*"),
    *("nvidia-*-cu1[0-9]", "xformers", "flash-attn", "flashinfer*", "sgl-kernel", "vllm"),
)


def is_the_hosts_own(name: str) -> bool:
    """Then it is replaced only where it is under test."""
    return any(fnmatchcase(name, pattern) for pattern in _THE_HOSTS_OWN)


def under_test(side: Resolved) -> list[Requirement]:
    asked = list(map(Requirement, side.packages.under_test))
    for each in asked:
        each.name = canonicalize_name(each.name)
    return asked


def lay_over(
    python: Interpreter, side: Resolved, shared: Resolved, cache: Cache
) -> tuple[Resolved, tuple[Path, ...]]:
    """The side with the pins and notes that this adds, and its overlays."""
    layers = _Layers(python, side, shared, cache, installed_in(python.import_paths))
    pins = side.lock.pins(python)
    tested = [each for each in under_test(side) if each.name in pins]
    layers.add([pins[each.name] for each in tested if not layers.holds(each, pins[each.name])])
    needs = list(layers.needs_of(tested))
    # What the host lacks may be left out on purpose. What a replacement needs is ours to bring.
    unmet = [need for need in needs if need.name in layers.packages and not layers.meets(need)]
    settled = {each.name for each in tested}
    while names := {need.name for need in unmet if not is_the_hosts_own(need.name)} - settled:
        settled |= names
        added = layers.add([pin for name in sorted(names) if (pin := layers.pin_for(name, needs))])
        more = list(layers.needs_of([need for need in needs if need.name in added]))
        needs += more
        unmet = [need for need in more if not layers.meets(need)]
    return layers.resolved(needs), tuple(layers.overlays)


@dataclass
class _Layers:
    """Only an installed package tells what it needs, so each step down the dependencies is an overlay."""

    python: Interpreter
    side: Resolved
    shared: Resolved
    cache: Cache
    packages: dict[str, Distribution]
    overlays: list[Path] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)

    def add(self, pins: Sequence[Pin]) -> set[str]:
        if pins:
            self.overlays.append(overlay_of(self.python, pins, self.cache))
            self.packages |= installed_in(self.overlays[-1:])
            self.pins += pins
        return {pin.name for pin in pins}

    def meets(self, need: Requirement) -> bool:
        return need.name in self.packages and fits(self.packages[need.name].version, need.specifier)

    def holds(self, asked: Requirement, pin: Pin) -> bool:
        """Any build of the pinned release will do, unless one was asked for."""
        release = pin.version.partition("+")[0]
        return bool(release) and self.meets(asked) and self.meets(Requirement(f"{pin.name}=={release}"))

    def needs_of(self, asked: Sequence[Requirement]) -> Iterator[Requirement]:
        for each in asked:
            yield from needs_of(self.packages[each.name], each.extras, self.python)

    def pin_for(self, name: str, needs: Sequence[Requirement]) -> Pin | None:
        """That of a lock, so that sides differ no more than they must."""
        wanted = _wanted(name, needs)
        for lock in (self.side.lock, self.shared.lock):
            if (pin := lock.pins(self.python).get(name)) and pin.version and fits(pin.version, wanted):
                return pin
        if self.side.is_whole:
            return None  # the bug does without it, or overrules what was declared
        as_of = self.side.packages.as_of
        options = [f"--python={self.python.path}", *([f"--exclude-newer={end_of(as_of)}"] if as_of else [])]
        flags = ("--no-deps", "--generate-hashes", "--no-header", "--no-annotate")
        return Lock(compile_requirements(f"{name}{wanted}", *flags, *options).text).all_pins[0]

    def resolved(self, needs: Sequence[Requirement]) -> Resolved:
        tested = {each.name for each in under_test(self.side)}
        brought = [pin for pin in self.pins if pin.name not in tested]
        unfit = {need.name for need in needs if need.name in self.packages and not self.meets(need)} - tested
        notes = [
            f"the host's {name} {self.packages[name].version} is kept, but is not {_wanted(name, needs)}"
            for name in sorted(unfit - {pin.name for pin in brought})
        ]
        if brought:
            names = ", ".join(f"{pin.name} {pin.version}" for pin in brought)
            notes.insert(0, f"laid over the host, which has none that fits: {names}")
        lock = self.side.lock
        if brought and not self.side.is_whole:
            lock = Lock(requirements_text([*lock.all_pins, *brought]))
        return replace(self.side, lock=lock, notes=(*self.side.notes, *notes))


def _wanted(name: str, needs: Sequence[Requirement]) -> SpecifierSet:
    return SpecifierSet(",".join(str(need.specifier) for need in needs if need.name == name))
