"""Taking hunks out of patches, so that the others still land where they did."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from unidiff.constants import LINE_TYPE_CONTEXT
from unidiff.patch import Hunk, Line, PatchedFile

from harness.model import Patch
from harness.scenario.diffs import commits_of, paths_of, relation_of, unquoted

_NEXT_COMMIT = f"commit {'0' * 40}\n"

_Gap = tuple[int, int]
"""Where a hunk that was taken out would end, and by how many lines it would have made the file longer."""


@dataclass(frozen=True)
class Piece:
    """A hunk, or a file's whole diff if that has none, as for a rename."""

    place: tuple[int, int, int, int]
    """Which patch, commit, file and hunk."""
    file: str
    line: int
    added: str


def pieces_of(patches: Sequence[Patch]) -> Iterator[Piece]:
    for at_patch, patch in enumerate(patches):
        for at_commit, commit in enumerate(commits_of(patch)):
            for at_file, file in enumerate(commit):
                for at_hunk, hunk in enumerate(file or [Hunk()]):
                    added = "".join(line.value for line in hunk if line.is_added)
                    place = at_patch, at_commit, at_file, at_hunk
                    yield Piece(place, unquoted(file.path), hunk.source_start, added)


def without(patches: Sequence[Patch], pieces: Collection[Piece]) -> tuple[Patch, ...]:
    """A patch of which nothing is left is dropped."""
    gaps: dict[str, list[_Gap]] = {}
    left = []
    for at_patch, patch in enumerate(patches):
        commits = []
        for at_commit, commit in enumerate(commits_of(patch)):
            diffs = []
            for at_file, file in enumerate(commit):
                taken = {each.place[3] for each in pieces if each.place[:3] == (at_patch, at_commit, at_file)}
                diffs.append(_diff_without(file, taken, gaps))
            commits.append("".join(diffs))
        if text := _NEXT_COMMIT.join(filter(None, commits)):
            left.append(Patch(patch.name, text))
    return tuple(left)


def _diff_without(file: PatchedFile, taken: Collection[int], gaps: dict[str, list[_Gap]]) -> str:
    """`gaps` holds those of earlier commits, by which this one's line numbers are off."""
    name, (source, target) = unquoted(file.path), paths_of(file)
    earlier = gaps.get(str(source).removeprefix("a/") if relation_of(file) else name, [])
    gaps[name] = [
        *((end + sum(_growth(hunk) for hunk in file if _start(hunk) < end), size) for end, size in earlier),
        *((_end_in_target(hunk), _growth(hunk)) for at, hunk in enumerate(file) if at in taken),
    ]
    if taken and not (file and source and target):
        return ""
    for at, hunk in enumerate(file):
        off = sum(size for end, size in earlier if end <= _start(hunk))
        hunk.source_start = max(hunk.source_start - off, 0)
        if at in taken:
            # It stays as context, as the next hunk is looked for by how far this one has moved.
            hunk[:] = [Line(line.value, LINE_TYPE_CONTEXT) for line in hunk.source_lines()]
            hunk.target_length = hunk.source_length
    file[:] = filter(None, file) if taken else file
    return str(file) if file or not taken or relation_of(file) else ""


def _start(hunk: Hunk) -> int:
    """How many lines lie before it. One without old lines names the line that it follows."""
    return hunk.source_start - bool(hunk.source_length)


def _end_in_target(hunk: Hunk) -> int:
    """How many lines of the new file lie before its trailing context."""
    last = max((at for at, line in enumerate(hunk) if line.is_added or line.is_removed), default=0)
    trailing = sum(line.is_context for line in hunk[last:])
    return hunk.target_start - bool(hunk.target_length) + hunk.target_length - trailing


def _growth(hunk: Hunk) -> int:
    return hunk.target_length - hunk.source_length
