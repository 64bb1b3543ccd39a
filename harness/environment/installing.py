"""Installing pins: from the wheels that `repro env unpack` left in the cache, and else from the index."""

import re
from collections.abc import Collection, Sequence
from functools import cache as remembered
from pathlib import Path

from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from harness import progress
from harness.environment.cache import Cache
from harness.environment.interpreter import Interpreter
from harness.environment.lockfile import Pin, requirements_text
from harness.environment.tools import uv
from harness.environment.uv_settings import settings_key
from harness.errors import SetupError
from harness.files import file_digest
from harness.text import digest, without_credentials

# dill, and so datasets, needs packages to lie in a folder of this name.
SITE = "site-packages"


def overlay_of(python: Interpreter, pins: Sequence[Pin], cache: Cache, *options: str) -> Path:
    about = without_credentials(f"overlay of {', '.join(str(pin.requirement) for pin in pins)}")

    def create(folder: Path) -> None:
        with progress.step(f"installing an {about}"):
            install(pins, python, cache, "--python", python.path, "--target", folder / SITE, *options)

    key = digest("overlay", python.minor_version, installed_from(pins), *options)
    return cache.get(key, about, create) / SITE


def installed_from(pins: Collection[Pin]) -> str:
    """All that decides what `install` gives. Without a hash or a URL, that includes the index."""
    is_pinned_by_content = all("--hash=" in pin.text or pin.requirement.url for pin in pins)
    return requirements_text(pins) + settings_key(is_pinned_by_content)


def install(pins: Collection[Pin], python: Interpreter, cache: Cache, *options: str | Path) -> None:
    lines, unfit = [], []
    for pin in sorted(pins, key=lambda pin: pin.name):
        wheels = [wheel for entry in cache.find(packed_key(pin)) for wheel in entry.glob("*.whl")]
        fit = [each for each in wheels if parse_wheel_filename(each.name)[3] & set(tags_of(python))]
        lines.append(f"{pin.name} @ {fit[0].as_uri()} --hash=sha256:{_checksum(fit[0])}" if fit else pin.text)
        unfit += [] if fit else wheels
    try:
        uv("pip", "install", "--no-deps", "--requirements", "-", *options, stdin="\n".join(lines))
    except SetupError as error:
        if not unfit:
            raise
        minor = python.minor_version
        raise SetupError(
            f"the unpacked {unfit[0].name} is not for this machine's Python {minor}"
            f" (pack it with --python {minor}), and {error}"
        ) from error


def packed_key(pin: Pin) -> str:
    """What begins the key of each of its wheels. Locks that pin the same files share it."""
    release = pin.requirement.url or str(pin.requirement.specifier)
    return f"packed-{digest(pin.name, release, *sorted(re.findall(r'--hash=([:0-9a-z]+)', pin.text)))}"


@remembered
def tags_of(python: Interpreter) -> tuple[Tag, ...]:
    """Of the wheels that it takes on this machine, the most specific first."""
    version = tuple(map(int, python.minor_version.split(".")))
    return (*cpython_tags(version), *compatible_tags(version, f"cp{python.minor_version.replace('.', '')}"))


_checksum = remembered(file_digest)
