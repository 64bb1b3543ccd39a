"""Unified diffs, as `git diff`, `git format-patch` and `diff -u` write them."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from harness.errors import InputError, SetupError
from harness.files import digest, read_input


@dataclass(frozen=True)
class Patch:
    name: str
    text: str

    @property
    def digest(self) -> str:
        return digest(self.text)

    def files(self) -> list[PatchedFile]:
        return list(PatchSet(self.text))


def read_patch(path: Path) -> Patch:
    patch = Patch(path.name, read_input(path).removesuffix("\n") + "\n")
    try:
        files = patch.files()
    except UnidiffParseError as error:
        raise InputError(f"{path}: not a valid unified diff: {str(error).strip()}") from error
    if not files:
        raise InputError(f"{path}: not a unified diff; write one with `git diff` or `diff -u`")
    lines = [*patch.text.split("\n"), ""]
    for hunk in (hunk for file in files for hunk in file):
        end = max(line.diff_line_no or 0 for line in hunk)
        if re.match(r"(?!--- |-- ?$)[-+]", lines[end]):
            raise InputError(f"{path}: line {end + 1} is a change beyond the length that its hunk states")
    return patch


def paths_of(file: PatchedFile) -> tuple[PurePosixPath | None, PurePosixPath | None]:
    """The file's path before and after the change; None where it does not exist."""
    source, target = (PurePosixPath(name.strip('"')) for name in (file.source_file, file.target_file))

    def absent(path: PurePosixPath, timestamp: str | None) -> bool:
        # `diff -N` marks a missing file by dating it to the epoch, in local time.
        return str(path) == "/dev/null" or (timestamp or "").startswith(("1970-01-01", "1969-12-31"))

    return (
        None if absent(source, file.source_timestamp) else source,
        None if absent(target, file.target_timestamp) else target,
    )


def apply_hunks(text: str, file: PatchedFile) -> str:
    """Apply each hunk where its old lines match exactly, nearest to the line that it names."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    done = shift = 0
    for hunk in file:
        old = [line.value.removesuffix("\n") for line in hunk.source_lines()]
        new = [line.value.removesuffix("\n") for line in hunk.target_lines()]
        stated = hunk.source_start - 1 if old else hunk.source_start
        start = _locate(hunk, old, lines, done, stated + shift)
        lines[start : start + len(old)] = new
        done = start + len(new)
        shift = done - stated - len(old)
    return "".join(f"{line}\n" for line in lines)


def _locate(hunk: Hunk, old: list[str], lines: list[str], first: int, expected: int) -> int:
    starts = [at for at in range(first, len(lines) - len(old) + 1) if lines[at : at + len(old)] == old]
    if not starts:
        raise SetupError(f"the hunk at line {hunk.source_start} does not match the installed file")
    return min(starts, key=lambda at: abs(at - expected))
