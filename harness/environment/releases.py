"""What the user's index says of a package's releases, asked through uv."""

import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from harness.environment.interpreter import Interpreter
from harness.environment.tools import uv


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    uploaded: date | None
    """When its last file appeared. Local folders and some mirrors do not say."""
    download_bytes: int


@cache
def find_releases(requirements: str, python: Interpreter, *options: str) -> tuple[Release, ...]:
    """What uv would install for these requirements, one a line."""
    command = ("pip", "compile", "-", "--format", "pylock.toml", "--python", str(python.path), *options)
    return tuple(map(_release, tomllib.loads(uv(*command, stdin=requirements)).get("packages", [])))


def _release(package: dict[str, Any]) -> Release:
    files = package.get("wheels") or [package.get("sdist", {})]
    return Release(
        name=package["name"],
        version=package.get("version", ""),
        uploaded=max((file["upload-time"].date() for file in files if "upload-time" in file), default=None),
        download_bytes=max(file.get("size", 0) for file in files),
    )
