"""Finding the Python that an environment runs on."""

import json
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness import progress
from harness.environment.tools import run_tool, uv
from harness.errors import InputError, SetupError

_DESCRIBE = """
import json, platform, sys
print(json.dumps([sys.executable, platform.python_version(), [path for path in sys.path if path]]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    import_paths: tuple[Path, ...] = ()

    @property
    def minor_version(self) -> str:
        return self.version.rpartition(".")[0]

    @property
    def markers(self) -> dict[str, str]:
        return {"python_version": self.minor_version, "python_full_version": self.version}


@cache
def find_interpreter(specifier: str) -> Interpreter:
    """The harness's own Python if it will do, else one that uv finds or fetches."""
    if SpecifierSet(specifier).contains(platform.python_version(), prereleases=True):
        return Interpreter(Path(getattr(sys, "_base_executable", sys.executable)), platform.python_version())
    find = ("python", "find", "--system", "--no-project", specifier)
    try:
        return _describe(uv(*find).strip())
    except SetupError:
        with progress.step(f"fetching a Python {specifier}"):
            try:
                uv("python", "install", "--no-bin", specifier)
            except SetupError as error:
                raise SetupError(f"no Python {specifier} is installed, and {error}") from error
        return _describe(uv(*find).strip())


def host_interpreter(name: str) -> Interpreter:
    path = shutil.which(os.path.expanduser(name))  # noqa: PTH111 (a bare name is not a path)
    if path is None:
        raise InputError(f"python: no interpreter {name!r}; give its path as python=PATH")
    try:
        return _describe(path)
    except SetupError as error:
        raise InputError(f"python: {error}") from error


def _describe(python: str) -> Interpreter:
    output = run_tool(python, "-c", _DESCRIBE)
    try:
        executable, version, paths = json.loads(output.strip().rpartition("\n")[2])
    except ValueError as error:
        raise SetupError(f"{python} is not a Python interpreter") from error
    return Interpreter(Path(executable), version, tuple(map(Path, paths)))
