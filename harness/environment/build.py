"""Build what a side runs in: a base, small overlays for what differs, and its patches."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, TypeVar, cast

from harness.environment import patching
from harness.environment.bases import Base, base_for
from harness.environment.cache import Cache
from harness.environment.copies import inodes_of
from harness.environment.identity import changes_in, code_digest
from harness.environment.installing import SITE
from harness.environment.interpreter import Interpreter
from harness.environment.lockfile import Resolved
from harness.environment.requirements import installed_in, programs_of, top_level_modules
from harness.environment.resolving import resolve_side
from harness.errors import SetupError
from harness.model import Config, Side, package_name
from harness.text import decode, digest

T = TypeVar("T")

_RUNNERS = {"pytest", "pluggy"}


@dataclass(frozen=True)
class Environment:
    python: Interpreter
    overlays: tuple[Path, ...]
    """Searched before the interpreter's own packages, in this order."""
    resolved: Resolved
    packages: dict[str, str]
    modules_under_test: tuple[str, ...]
    modules: tuple[str, ...]
    """Of all the packages that were asked for by name."""
    digest: str
    """Of its code, however that was delivered."""
    variables: dict[str, str]
    """What the interpreter needs to find its packages."""
    patched: Path | None
    """The patched packages, searched before the overlays."""
    left_out: tuple[str, ...]
    """Files of the side's patches that no package under test holds, such as tests and docs."""
    hosts_programs: tuple[Path, ...] = ()
    """With `env=host`, its Python and its packages' programs. Only PYTHONPATH leads them to overlays."""


class Builder:
    """Builds each environment once, or fails once. Different ones are built side by side."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._made: dict[object, Any] = {}
        self._making: dict[object, threading.Lock] = {}

    def build(self, config: Config, side: Side, device: str = "cpu") -> Environment:
        engine = config.engine_on(device)
        base = self._once(base_for, config.host_python)
        return self._once(self._build, base, side, engine.without if engine else ())

    def resolved(self, base: Base, side: Side) -> Resolved:
        over = self.resolved(base, side.over) if side.over else None
        return self._once(resolve_side, base, side, over, self._cache)

    def _once(self, make: Callable[..., T], *arguments: object) -> T:
        key = (make, *arguments)
        with self._making.setdefault(key, threading.Lock()):
            if key not in self._made:
                try:
                    self._made[key] = make(*arguments)
                except SetupError as error:
                    self._made[key] = error
                except OSError as error:
                    self._made[key] = SetupError(
                        f"cannot build in {self._cache.root}: {error.strerror or error}"
                    )
        if isinstance(self._made[key], SetupError):
            raise self._made[key]
        return cast(T, self._made[key])

    def _build(self, base: Base, side: Side, without: tuple[str, ...]) -> Environment:
        resolved, shared = (self.resolved(base, each).without(without) for each in (side, side.over or side))
        python, resolved, overlays = base.install(resolved, shared, self._cache)
        installed = installed_in([*overlays, *python.import_paths])
        under_test = set(map(package_name, resolved.packages.under_test))
        # Any package of somebody's environment may be the one at fault.
        under_test |= {each.name for each in side.envfile.entries} - _RUNNERS if side.envfile else set()
        named = under_test | set(map(package_name, resolved.packages.requirements))
        tested = [installed[name] for name in sorted(under_test & installed.keys())]
        patched = self._patched(base, side, tested) if side.patches else None
        return Environment(
            python=python,
            overlays=overlays,
            resolved=resolved,
            packages={name: package.version for name, package in sorted(installed.items())},
            modules_under_test=top_level_modules(tested),
            modules=top_level_modules(installed[name] for name in named & installed.keys()),
            digest=code_digest(
                python, installed, tested, (patched / "changes.txt").read_text("utf-8") if patched else ""
            ),
            variables=base.variables(),
            patched=patched / SITE if patched else None,
            left_out=tuple(decode((patched / "left-out.txt").read_bytes()).splitlines()) if patched else (),
            hosts_programs=() if base.is_locked else (python.path, *programs_of(installed.values())),
        )

    def _patched(self, base: Base, side: Side, packages: Sequence[Distribution]) -> Path:
        def create(folder: Path) -> None:
            left_out = patching.apply_patches(side.patches, packages, folder / SITE)
            (folder / "left-out.txt").write_text("\n".join(left_out), "utf-8")
            (folder / "changes.txt").write_text(changes_in(folder / SITE, packages), "utf-8")

        # RECORD lists the hash of each installed file, wherever the package came from.
        contents = [package.read_text("RECORD") or "" for package in packages]
        contents += [] if base.is_locked else [inodes_of(packages)]
        key = digest(
            "patched with changes", patching.VERSION, *contents, *(patch.text for patch in side.patches)
        )
        names = ", ".join(f"{package.name} {package.version}" for package in packages[:5])
        return self._cache.get(key, f"{', '.join(patch.name for patch in side.patches)} on {names}", create)
