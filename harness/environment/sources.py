"""From a wheel, a git URL or a local checkout to a requirement that names exactly its content."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness import progress
from harness.environment.cache import Cache
from harness.environment.interpreter import Interpreter
from harness.environment.releases import find_releases
from harness.environment.tools import git, uv
from harness.errors import SetupError
from harness.files import digest
from harness.scenario.sides import project_folder

_NOT_SOURCE = {".git", ".venv", "venv", "build", "dist", "__pycache__"}


def requirement_for(source: Path | str, python: Interpreter, cache: Cache) -> str:
    if isinstance(source, str):
        with progress.step("fetching the repository"):
            (release,) = find_releases(source, python, "--no-deps")
        return f"{release.name} @ {source}"
    if source.is_dir():
        folder = _wheel_of_checkout(source, python, cache)
    else:
        # Copied, so that a rebuilt wheel with the same name has another address.
        folder = cache.get(
            digest("wheel", _file_digest(source)), source.name, lambda to: shutil.copy(source, to)
        )
    (wheel,) = folder.glob("*.whl")
    try:
        return f"{parse_wheel_filename(wheel.name)[0]} @ {wheel.as_uri()}"
    except InvalidWheelFilename as error:
        raise SetupError(str(error)) from error


def _wheel_of_checkout(checkout: Path, python: Interpreter, cache: Cache) -> Path:
    """Built from a copy: a build leaves files behind, and stale ones would hide an edit."""
    project = project_folder(checkout).resolve()
    repository = _repository_of(project)
    root = repository or checkout.resolve()
    files = sorted(_tracked_and_new(root) if repository else _walk(root))
    commit = git(root, "rev-parse", "--revs-only", "HEAD") if repository else ""
    contents = (f"{path.relative_to(root)} {_file_digest(path)}" for path in files)

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="mlrepro-") as copy, progress.step(f"building {checkout}"):
            if commit:  # some projects take their version from git
                git(root, "clone", "--shared", "--no-checkout", ".", copy)
                git(Path(copy), "reset", commit.strip())
            for path in files:
                target = copy / path.relative_to(root)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
            uv(
                "build",
                "--wheel",
                "--python",
                python.path,
                "--out-dir",
                folder,
                copy / project.relative_to(root),
            )

    key = digest("checkout", python.minor_version, commit, str(project.relative_to(root)), *contents)
    return cache.get(key, f"wheel of {checkout}", build)


def _repository_of(project: Path) -> Path | None:
    """The git work tree that the project is part of, and not merely lying in."""
    root = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), None)
    return root if root and git(project, "ls-files", "pyproject.toml", "setup.py") else None


def _tracked_and_new(root: Path) -> Iterator[Path]:
    tracked = git(root, "ls-files", "-z", "--cached").split("\0")
    new = git(root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    names = {*tracked, *(name for name in new if not _is_leftover(name.partition("/")[0]))}
    for path in (root / name for name in names if name):
        if path.is_dir():  # a submodule, or a link
            yield from _walk(path)
        elif path.is_file():
            yield path


def _walk(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        at_top = folder == str(root)
        folders[:] = [
            name for name in folders if not (_is_leftover(name) if at_top else name == "__pycache__")
        ]
        yield from (path for name in names if name != ".git" and (path := Path(folder, name)).is_file())


def _is_leftover(name: str) -> bool:
    return name in _NOT_SOURCE or name.endswith(".egg-info")


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
