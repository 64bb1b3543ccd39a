"""Taking hunks out of patches, so that the others still land where they did."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from unidiff.constants import LINE_TYPE_CONTEXT
from unidiff.patch import Hunk, Line, PatchedFile

from harness.model import Patch
from harness.scenario.diffs import commits_of, paths_of, relation_of, unquoted

_NEXT_COMMIT = f"commit {'0' * 40}\n"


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
    left = []
    for at_patch, patch in enumerate(patches):
        commits = []
        for at_commit, commit in enumerate(commits_of(patch)):
            diffs = []
            for at_file, file in enumerate(commit):
                taken = {each.place[3] for each in pieces if each.place[:3] == (at_patch, at_commit, at_file)}
                diffs.append(_diff_without(file, taken))
            commits.append("".join(diffs))
        if text := _NEXT_COMMIT.join(filter(None, commits)):
            left.append(Patch(patch.name, text))
    return tuple(left)


def _diff_without(file: PatchedFile, taken: Collection[int]) -> str:
    if not taken:
        return str(file)
    if not (file and all(paths_of(file))):  # a bare rename, or a file that is added or deleted
        return ""
    for hunk in (file[at] for at in taken):
        # It stays as context, as the next hunk is looked for by how far this one has moved.
        hunk[:] = [Line(line.value, LINE_TYPE_CONTEXT) for line in hunk.source_lines()]
        hunk.target_length = hunk.source_length
    file[:] = filter(None, file)
    return str(file) if file or relation_of(file) else ""
