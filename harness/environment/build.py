"""Build what a side runs in: a base of locked packages, and small overlays for what differs."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from harness import progress
from harness.environment import patching
from harness.environment.bytecode import share_bytecode
from harness.environment.cache import Cache
from harness.environment.interpreter import Interpreter, find_interpreter, host_interpreter
from harness.environment.lock import Lock, Pin, requirements_text
from harness.environment.locking import Locked, lock_side
from harness.environment.tools import uv
from harness.errors import SetupError
from harness.files import digest, without_credentials
from harness.scenario.resolve import Scenario
from harness.scenario.schema import package_name
from harness.scenario.sides import Side

# Past this a side gets a base of its own: torch and its CUDA libraries must lie in one folder.
MAX_OVERLAY_PACKAGES = 4

# dill, and so datasets, needs packages to lie in a folder of this name.
SITE = "site-packages"


@dataclass(frozen=True)
class Environment:
    python: Interpreter
    overlays: tuple[Path, ...]
    """Searched before the interpreter's own packages, in this order."""
    lock: Lock
    packages: dict[str, str]
    modules_under_test: tuple[str, ...]
    patched: Path | None = None
    """The patched packages, searched before the overlays."""
    left_out: tuple[str, ...] = ()
    """Files of the side's patches that no package under test holds, such as tests and docs."""


class Builder:
    """Builds each environment once, and fails once for one that cannot be built."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._failures: dict[str, SetupError] = {}
        self._locked: dict[tuple[Side, bool], Locked] = {}
        self._built: dict[object, Environment] = {}
        self._one_at_a_time = threading.Lock()

    def build(self, scenario: Scenario, side: Side) -> Environment:
        key = (scenario.config.env, scenario.config.python, side)
        if key not in self._built:
            try:
                with self._one_at_a_time:
                    self._built[key] = self._build(scenario, side)
            except OSError as error:
                raise SetupError(f"cannot build in {self._cache.root}: {error.strerror or error}") from error
        return self._built[key]

    def locked(self, side: Side, host: Interpreter | None = None) -> Locked:
        key = (side, host is not None)
        if key not in self._locked:
            over = self.locked(side.over, host) if side.over else None
            python = host or find_interpreter(side.packages.python)
            self._locked[key] = lock_side(side, python, self._cache, over, host is not None)
        return self._locked[key]

    def _build(self, scenario: Scenario, side: Side) -> Environment:
        host = host_interpreter(scenario.config.python) if scenario.config.env == "host" else None
        locked = self.locked(side, host)
        under_test = set(map(package_name, locked.packages.under_test))
        if host:
            python, present = host, _versions(host.import_paths)
            extra = [
                pin
                for name, pin in locked.lock.pins(host).items()
                if name in under_test and str(pin.requirement.specifier) != f"=={present.get(name)}"
            ]
        else:
            python, extra = self._base_and_extra(locked, self.locked(side.over or side))
        overlays = (self._overlay(python, extra),) if extra else ()
        paths = (*overlays, *python.import_paths)
        installed = _distributions(paths)
        tested = [installed[name] for name in sorted(under_test & installed.keys())]
        environment = Environment(python, overlays, locked.lock, _versions(paths), _top_level_modules(tested))
        if not side.patches:
            return environment
        patched = self._patched(side, tested)
        left_out = (patched / "left-out.txt").read_text("utf-8").splitlines()
        return replace(environment, patched=patched / SITE, left_out=tuple(left_out))

    def _base_and_extra(self, locked: Locked, shared: Locked) -> tuple[Interpreter, list[Pin]]:
        """The virtual environment to start from, and the pins to lay over it."""
        python = find_interpreter(locked.packages.python)
        pins, shared_pins = locked.lock.pins(python), shared.lock.pins(python)
        extra = [
            pin for name, pin in pins.items() if name not in shared_pins or pin.text != shared_pins[name].text
        ]
        if extra and shared_pins.keys() <= pins.keys() and len(extra) <= MAX_OVERLAY_PACKAGES:
            base = self._base(shared, python)
            installed = _distributions(base.import_paths)
            if _hides(
                self._overlay(base, extra), [installed[pin.name] for pin in extra if pin.name in installed]
            ):
                return base, extra
        return self._base(locked, python), []

    def _base(self, locked: Locked, python: Interpreter) -> Interpreter:
        pins = locked.lock.pins(python)
        names = without_credentials(", ".join(locked.packages.under_test))
        about, site = (
            f"{names} on Python {python.version}",
            Path("venv", "lib", f"python{python.minor_version}", SITE),
        )

        def create(folder: Path) -> None:
            size = locked.lock.header("download")
            download = f", up to {size} to download and twice that on disk" if size else ""
            progress.say(f"first run: {len(pins)} packages to install{download}")
            with progress.step(f"installing {about}"):
                uv("venv", "--no-project", "--relocatable", "--python", python.path, folder / "venv")
                _install(pins.values(), "--python", folder / "venv" / "bin" / "python")
                recent = sorted(self._cache.entries(), key=lambda entry: entry.last_used, reverse=True)
                share_bytecode([entry.path / site for entry in recent], folder / site)

        key = digest("base", str(python.path), python.version, requirements_text(pins.values()))
        base = self._entry(key, about, create)
        return Interpreter(base / "venv" / "bin" / "python", python.version, (base / site,))

    def _overlay(self, python: Interpreter, pins: Sequence[Pin]) -> Path:
        about = without_credentials(f"overlay of {', '.join(str(pin.requirement) for pin in pins)}")

        def create(folder: Path) -> None:
            with progress.step(f"installing an {about}"):
                _install(pins, "--python", python.path, "--target", folder / SITE)

        key = digest("overlay", python.minor_version, requirements_text(pins))
        return self._entry(key, about, create) / SITE

    def _patched(self, side: Side, packages: Sequence[Distribution]) -> Path:
        def create(folder: Path) -> None:
            left_out = patching.apply_patches(side.patches, packages, folder / SITE)
            (folder / "left-out.txt").write_text("\n".join(left_out), "utf-8", errors="replace")

        # RECORD lists the hash of each installed file, wherever the package came from.
        contents = [package.read_text("RECORD") or "" for package in packages]
        key = digest("patched", patching.VERSION, *contents, *(patch.text for patch in side.patches))
        names = ", ".join(f"{package.name} {package.version}" for package in packages)
        return self._entry(key, f"{', '.join(patch.name for patch in side.patches)} on {names}", create)

    def _entry(self, key: str, about: str, create: Callable[[Path], None]) -> Path:
        if key in self._failures:
            raise self._failures[key]
        try:
            return self._cache.get(key, about, create)
        except SetupError as error:
            self._failures[key] = error
            raise


def _install(pins: Iterable[Pin], *where: str | Path) -> None:
    uv("pip", "install", "--no-deps", "--requirements", "-", *where, stdin=requirements_text(pins))


def _distributions(paths: Sequence[Path]) -> dict[str, Distribution]:
    """Each package that an import would find."""
    found = reversed(list(distributions(path=list(map(str, paths)))))
    return {canonicalize_name(name): package for package in found if (name := package.name)}


def _hides(overlay: Path, replaced: Iterable[Distribution]) -> bool:
    """Whether the overlay is as good as an install: no old module shows through, and no .pth is skipped."""
    records = "".join(package.read_text("RECORD") or "" for package in replaced)
    packages = {path.parent.name for path in overlay.glob("*/__init__.py")}
    old = re.findall(r"(?m)^(\w[^,]*\.(?:py|so|pth)),", records)
    hidden = all(path.partition("/")[0] in packages or (overlay / path).exists() for path in old)
    return hidden and not any(overlay.glob("*.pth"))


def _top_level_modules(packages: Iterable[Distribution]) -> tuple[str, ...]:
    records = "".join(package.read_text("RECORD") or "" for package in packages)
    return tuple(sorted(set(re.findall(r"(?m)^(\w+)(?:/__init__)?\.py,", records))))


def _versions(paths: Sequence[Path]) -> dict[str, str]:
    return {name: package.version for name, package in sorted(_distributions(paths).items())}
