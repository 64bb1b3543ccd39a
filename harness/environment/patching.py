"""Apply patches to a copy of the packages that they touch.

Installed files are hard links into uv's cache, so a changed file is replaced, never written to.
"""

import errno
import os
import shutil
from collections.abc import Iterable, Sequence
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from unidiff.patch import PatchedFile

from harness.environment.hunks import apply_hunks
from harness.errors import SetupError
from harness.model import Patch
from harness.scenario.diffs import commits_of, is_text, paths_of, relation_of, unquoted

VERSION = "3"
"""Part of the cache key: raise it when the same patch would give other files."""

_NOT_IN_WHEELS = {"test", "tests", "doc", "docs", "example", "examples", "benchmark", "benchmarks"}


class DoesNotApply(SetupError):
    """The fault is the patch's, and not the machine's."""


def apply_patches(patches: Sequence[Patch], under_test: Iterable[Distribution], overlay: Path) -> list[str]:
    """Fill `overlay`, and return the paths left out because no package under test holds them."""
    tree = _Tree(under_test, overlay)
    left_out = []
    for patch in patches:
        commits = commits_of(patch)
        try:
            outside = [name for files in commits for name in tree.apply(files)]
        except SetupError as error:
            raise DoesNotApply(f"{patch.name} does not apply to {error}") from error
        if len(outside) == sum(map(len, commits)):
            names = ", ".join(sorted({package.name for package in tree.owners.values()}))
            raise DoesNotApply(
                f"{patch.name} does not apply: no file of it is in the packages under test ({names})"
            )
        left_out += outside
    return left_out


class _Tree:
    """The files of the packages under test. A package is linked into the overlay when a diff touches it."""

    def __init__(self, under_test: Iterable[Distribution], overlay: Path) -> None:
        self.owners = {path: package for package in under_test for path in _files(package)}
        self._overlay = overlay
        self._linked: set[Distribution] = set()

    def apply(self, commit: Sequence[PatchedFile]) -> list[str]:
        """Returns the paths that lie outside the packages."""
        outside = []
        # Copies go first: they start from their source as it was before the commit.
        for file in sorted(commit, key=lambda each: relation_of(each) != "copy"):
            before, after = paths_of(file)
            source, target = (path and _installed_path(path, self.owners) for path in (before, after))
            if not target and (not source or relation_of(file) == "copy"):
                outside.append(unquoted(file.path))
                continue
            if before and after and not relation_of(file):
                # The two names are one file, as in `diff -u x.py.orig x.py`.
                source = target = source if source in self.owners else target or source
            try:
                self._apply_to(file, source, target)
            except SetupError as error:
                raise SetupError(f"{source or target}: {error}") from error
        return outside

    def _apply_to(
        self, file: PatchedFile, source: PurePosixPath | None, target: PurePosixPath | None
    ) -> None:
        if not is_text(file) or any(".." in path.parts for path in (source, target) if path):
            raise SetupError("only text files inside the package can be patched")
        if relation_of(file) and not source:
            raise SetupError("it comes from a file outside the packages; use `git diff --no-renames`")
        for path in filter(None, (source, target)):
            owner = self.owners[path] = _owner(path, self.owners)
            if owner not in self._linked:
                _link_files(owner, self._overlay)
                self._linked.add(owner)
        _apply(file, self._overlay, source, target)


def _files(package: Distribution) -> list[PurePosixPath]:
    return [
        PurePosixPath(path)
        for path in package.files or ()
        if path.parts[0] != ".." and "__pycache__" not in path.parts
    ]


def _installed_path(path: PurePosixPath, owners: dict[PurePosixPath, Distribution]) -> PurePosixPath | None:
    """Drop what a repository puts before a package: `a/`, `src/`, `python/`, a checkout's folder."""
    tops = {each.parts[0] for each in owners} - _NOT_IN_WHEELS
    inside = []
    for start, part in enumerate(path.parts):
        if part in _NOT_IN_WHEELS and not path.is_absolute():
            break
        if part in tops and path.parts[max(start - 1, 0)] not in _NOT_IN_WHEELS:
            inside.append(PurePosixPath(*path.parts[start:]))
    if len(path.parts) == 1:  # `diff -u module.py.orig module.py`
        inside += [each for each in owners if each.name == path.name][:2]
        return inside[0] if len(set(inside)) == 1 else None
    # `verl/verl/x.py` may be a checkout named verl. Take the reading that the package knows.
    folders = {each.parent for each in owners}
    return max(inside, key=lambda each: (each in owners, each.parent in folders), default=None)


def _owner(path: PurePosixPath, owners: dict[PurePosixPath, Distribution]) -> Distribution:
    return owners.get(path) or next(owners[each] for each in owners if each.parts[0] == path.parts[0])


def _link_files(package: Distribution, overlay: Path) -> None:
    for path in _files(package):
        source, target = Path(str(package.locate_file(path))), overlay / path
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, target)
        except OSError as error:
            # A host's packages may be on another disk, or belong to another user.
            if error.errno not in (errno.EXDEV, errno.EPERM):
                raise
            shutil.copy2(source, target)


def _apply(
    file: PatchedFile, overlay: Path, source: PurePosixPath | None, target: PurePosixPath | None
) -> None:
    content = b""
    if source:
        if not (overlay / source).is_file():
            raise SetupError("the installed release has no such file")
        content = (overlay / source).read_bytes()
    if source and relation_of(file) != "copy":
        if source != target and source.parts[1:] in ((), ("__init__.py",)):
            raise SetupError("an overlay cannot remove a top-level module")
        (overlay / source).unlink()
    patched = apply_hunks(content, file)
    if target:
        if (overlay / target).exists():
            raise SetupError("the installed release already has this file")
        (overlay / target).parent.mkdir(parents=True, exist_ok=True)
        (overlay / target).write_bytes(patched)
