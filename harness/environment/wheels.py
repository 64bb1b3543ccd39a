"""The wheel of each pin. uv has no command that downloads one, but it keeps each unzipped in its cache."""

import platform
import re
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.environment.cache import Cache
from harness.environment.installing import install, tags_of
from harness.environment.interpreter import Interpreter
from harness.environment.lockfile import Pin
from harness.errors import SetupError


@dataclass(frozen=True)
class UnzippedWheel:
    pin: Pin
    info: Path
    """Its `.dist-info` folder."""
    tag: str

    @property
    def package(self) -> Distribution:
        return Distribution.at(self.info)

    @property
    def file_name(self) -> str:
        return f"{self.pin.name.replace('-', '_')}-{Version(self.package.version)}-{self.tag}.whl"

    def zip_into(self, folder: Path) -> None:
        root = self.info.parent
        with ZipFile(
            folder / self.file_name, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as to:
            for path in sorted(root.rglob("*")):
                if path.is_file():
                    to.write(path, path.relative_to(root))


def fetch_wheels(pins: Collection[Pin], python: Interpreter, cache: Cache) -> list[UnzippedWheel]:
    """With the user's indexes and logins, checked against the hashes, and built where there is only source.

    Only the version of `python` decides which wheels: its path may be that of another one.
    """
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as folder:
        target = ("--python", python.path, "--python-version", python.version, "--target", folder)
        install(pins, python, cache, *target, "--link-mode=symlink")
        links = Path(folder).glob("*.dist-info/WHEEL")
        infos = [link.resolve().parent for link in links if link.is_symlink()]
    found: dict[str, Path] = {canonicalize_name(Distribution.at(info).name): info for info in infos}
    if missing := sorted({pin.name for pin in pins} - found.keys()):
        raise SetupError(f"uv's cache keeps no wheel of {missing[0]}")
    return [UnzippedWheel(pin, found[pin.name], _tag(found[pin.name], python)) for pin in pins]


def _tag(info: Path, python: Interpreter) -> str:
    """The one that suits most machines. Some wheels misstate theirs, though uv found that they fit."""
    lines = re.findall(r"(?m)^Tag: *([\w.]+-[\w.]+-[\w.]+)", (info / "WHEEL").read_text("utf-8"))
    stated = {tag for line in lines for tag in parse_tag(line)}
    fitting = [str(tag) for tag in tags_of(python) if tag in stated]
    return fitting[-1] if fitting else f"{tags_of(python)[0].interpreter}-none-linux_{platform.machine()}"
