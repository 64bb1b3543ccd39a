"""What the user's index says of a package's releases. uv is asked, with its credentials and its cache."""

import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness import progress
from harness.environment.interpreter import Interpreter
from harness.environment.tools import output_of, try_uv
from harness.errors import SetupError
from harness.text import decode

# With these uv passes over no release for its platform, a later Python or its dependencies.
_ANYWHERE = ("--no-deps", "--universal", "--no-header", "--no-annotate", "--python", sys.executable)
_UNDATED_FILE = re.compile(r"`([^`]+?)-\d[^`]*` is missing an upload date")
_UNANSWERED = re.compile(r"could not be queried|returned a 40[13]|not found in the cache")


@dataclass(frozen=True)
class IndexFile:
    """The file that uv would install for a package."""

    name: str
    version: str
    uploaded: date | None
    """When its last file appeared. Local folders and some indexes, such as torch's, do not say."""
    download_bytes: int


@dataclass(frozen=True)
class Compiled:
    text: str
    undated: frozenset[str]
    """The packages that no date could be applied to."""


def compile_requirements(requirements: str, *options: str | Path, prefer: str = "") -> Compiled:
    """Under a date, uv drops each file that has none and only warns. Such packages are freed of the date."""
    undated: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as folder:
        output = Path(folder, "lock.txt")
        to_file = ("--output-file", output) if prefer else ()
        while True:
            output.write_text(prefer, "utf-8")  # uv keeps the versions that it finds in its output file
            freed = [f"--exclude-newer-package={name}=false" for name in sorted(undated)]
            done = try_uv("pip", "compile", "-", *options, *to_file, *freed, stdin=requirements)
            more = set(map(canonicalize_name, _UNDATED_FILE.findall(decode(done.stderr)))) - undated
            if not more:
                return Compiled(output_of(done), frozenset(undated))
            undated |= more


def find_files(requirements: str, python: Interpreter, *options: str) -> tuple[IndexFile, ...]:
    """What uv would install for these requirements, one a line."""
    found = compile_requirements(requirements, "--format", "pylock.toml", "--python", python.path, *options)
    return tuple(map(_index_file, tomllib.loads(found.text).get("packages", [])))


def day_after_release(requirements: Sequence[str], python: Interpreter) -> date | None:
    """The date to resolve as of: a release's dependencies are often published along with it."""
    days = [each.uploaded for each in find_files("\n".join(requirements), python, "--no-deps")]
    return max(filter(None, days)) + timedelta(days=1) if any(days) else None


def pinned_to_newest(text: str) -> str:
    """Whether or not it installs here: an older release must not pass for the newest."""
    requirement = Requirement(text)
    if requirement.url:
        return text
    newest = newest_release(f"{requirement.name}{requirement.specifier}")
    if newest is None:
        raise SetupError(f"the index lists no release of {text}")
    requirement.specifier = SpecifierSet(f"=={newest.public}")
    return str(requirement)


def newest_release(requirement: str) -> Version | None:
    """A yanked release counts only if it is pinned. An index that does not answer is a SetupError."""
    for minor in range(8, 30):  # uv wants a release for each Python from this one on
        done = try_uv("pip", "compile", "-", *_ANYWHERE, f"--python-version=3.{minor}", stdin=requirement)
        said = " ".join(decode(done.stderr).split())
        if "No solution found" not in said or _UNANSWERED.search(said):
            return max(map(Version, re.findall(r"(?m)^[\w.-]+==(\S+)", output_of(done))), default=None)
        if "Python" not in said:
            break
    return None


def releases_below(name: str, limit: Version) -> Iterator[Version]:
    """The newest first, without pre-releases and yanked ones. uv has no command that lists them."""
    while found := newest_release(f"{name}<{limit.public}"):
        limit = found
        if not found.is_prerelease:
            yield found


def releases_between(name: str, start: Version, end: Version) -> list[Version]:
    """In the order from `start` to `end`, and without those two."""
    with progress.step(f"listing the releases of {name}"):
        found = takewhile(lambda each: each > min(start, end), releases_below(name, max(start, end)))
        return sorted(found, reverse=start > end)


def _index_file(package: dict[str, Any]) -> IndexFile:
    files = package.get("wheels") or [package.get("sdist", {})]
    return IndexFile(
        name=package["name"],
        version=package.get("version", ""),
        uploaded=max((file["upload-time"].date() for file in files if "upload-time" in file), default=None),
        download_bytes=max(file.get("size", 0) for file in files),
    )


def end_of(day: date) -> str:
    """As `--exclude-newer` takes it."""
    return f"{day}T23:59:59Z"
