"""A stored patch, file by file and line by line."""

from dataclasses import dataclass

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from harness.model import Location
from harness.results.reading import file_beside
from harness.text import decode

_MAX_LINES = 3000
_KINDS = {"+": "added", "-": "removed", "@": "place"}


@dataclass(frozen=True)
class FileDiff:
    name: str
    added: int
    removed: int
    lines: list[tuple[str, str]]
    """Each with its kind."""


def diffs(location: Location, digest: str) -> list[FileDiff]:
    """There are none if its file is gone."""
    if not (path := file_beside(location, f"patches/{digest}.patch")):
        return []
    text = decode(path.read_bytes())
    try:
        files = [
            (file.path, file.added, file.removed, "".join(map(str, file))) for file in PatchSet(text) if file
        ]
    except UnidiffParseError:
        files = []
    found, room = [], _MAX_LINES
    for name, added, removed, body in files or [("the patch", 0, 0, text)]:
        lines = body.splitlines()
        shown = [(_KINDS.get(line[:1], "kept"), line) for line in lines[:room]]
        rest = [("place", f"and {len(lines) - room} more lines")] if lines[room:] else []
        found.append(FileDiff(name, added, removed, [*shown, *rest]))
        room -= len(shown)
    return found
