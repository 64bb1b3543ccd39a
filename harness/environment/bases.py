"""What a side's packages are laid over: its own lock, or the packages of the host. All else is shared."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from msgspec import structs

from harness import progress
from harness.environment.bytecode import share_bytecode
from harness.environment.cache import Cache
from harness.environment.copies import showing_through
from harness.environment.host import lay_over
from harness.environment.installing import SITE, install, installed_from, overlay_of
from harness.environment.interpreter import Interpreter, find_interpreter, host_interpreter
from harness.environment.lockfile import Resolved
from harness.environment.requirements import installed_in
from harness.environment.tools import uv
from harness.model import Packages
from harness.text import digest, without_credentials

# Past this a side gets a base of its own: torch and its CUDA libraries must lie in one folder.
MAX_OVERLAY_PACKAGES = 4

Installed = tuple[Interpreter, Resolved, tuple[Path, ...]]
"""An interpreter, the side as it was installed, and its overlays."""


@dataclass(frozen=True)
class PinnedBase:
    """`env=pinned`: a virtual environment that holds the whole lock."""

    is_locked: ClassVar[bool] = True

    def python_for(self, packages: Packages) -> Interpreter:
        return find_interpreter(packages.python)

    def to_resolve(self, packages: Packages) -> Packages:
        return packages

    def variables(self) -> dict[str, str]:
        return {}

    def install(self, side: Resolved, shared: Resolved, cache: Cache) -> Installed:
        """As an overlay on `shared`, where that is as good as an environment of its own."""
        python = self.python_for(side.packages)
        pins, shared_pins = side.lock.pins(python), shared.lock.pins(python)
        extra = [pin for name, pin in pins.items() if pin != shared_pins.get(name)]
        is_alike = python == self.python_for(shared.packages)
        if is_alike and extra and shared_pins.keys() <= pins.keys() and len(extra) <= MAX_OVERLAY_PACKAGES:
            venv = _venv(shared, python, cache)
            overlay, installed = overlay_of(venv, extra, cache), installed_in(venv.import_paths)
            replaced = [installed[pin.name] for pin in extra if pin.name in installed]
            if not showing_through(overlay, replaced) and not any(overlay.glob("*.pth")):  # never read there
                return venv, side, (overlay,)
        return _venv(side, python, cache), side, ()


@dataclass(frozen=True)
class HostBase:
    """`env=host`: an interpreter as it is, under overlays of the packages under test and what they need."""

    is_locked: ClassVar[bool] = False
    python: Interpreter

    def python_for(self, packages: Packages) -> Interpreter:
        return self.python

    def to_resolve(self, packages: Packages) -> Packages:
        return structs.replace(packages, requirements=(), no_deps=packages.under_test)

    def variables(self) -> dict[str, str]:
        names = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "LD_PRELOAD")
        # A job's HOME may move, and the packages of `pip install --user` must not move with it.
        user_base = {"PYTHONUSERBASE": str(Path.home() / ".local")}
        return user_base | {name: os.environ[name] for name in names if os.environ.get(name)}

    def install(self, side: Resolved, shared: Resolved, cache: Cache) -> Installed:
        return self.python, *lay_over(self.python, side, shared, cache)


Base = PinnedBase | HostBase


def base_for(host_python: str | None) -> Base:
    return HostBase(host_interpreter(host_python)) if host_python else PinnedBase()


def _venv(resolved: Resolved, python: Interpreter, cache: Cache) -> Interpreter:
    pins = resolved.lock.pins(python)
    named = filter(None, (Path(resolved.packages.envfile or "").name, *resolved.packages.under_test))
    about = without_credentials(f"{', '.join(named)} on Python {python.version}")
    site = Path("venv", "lib", f"python{python.minor_version}", SITE)
    rejoin = Path(__file__).with_name("rejoin.py").read_text("utf-8")

    def create(folder: Path) -> None:
        size = resolved.lock.header("download")
        download = f", up to {size} to download and twice that on disk" if size else ""
        progress.say(f"first run: {len(pins)} packages to install{download}")
        with progress.step(f"installing {about}"):
            uv("venv", "--no-project", "--relocatable", "--python", python.path, folder / "venv")
            install(pins.values(), python, cache, "--python", folder / "venv" / "bin" / "python")
            recent = sorted(cache.entries(), key=lambda entry: entry.last_used, reverse=True)
            share_bytecode([entry.path / site for entry in recent], folder / site)
        (folder / site / "_repro_rejoin.py").write_text(rejoin, "utf-8")
        (folder / site / "_repro_rejoin.pth").write_text("import _repro_rejoin\n", "utf-8")

    key = digest("base", str(python.path), python.version, installed_from(pins.values()), rejoin)
    folder = cache.get(key, about, create)
    return Interpreter(folder / "venv" / "bin" / "python", python.version, (folder / site,))
