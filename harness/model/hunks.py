"""What `--prove` found of each hunk of a patch."""

from typing import Literal

from msgspec import Struct

from harness.model.vocabulary import Verdict

HunkFinding = Literal["tested", "supporting", "untested", "redundant", "cosmetic", "unknown"]


class Hunk(Struct, frozen=True, kw_only=True):
    file: str
    line: int
    """In the old file, as its header names it."""
    needed: bool
    """The side was seen to fail without it. False alone does not mean that it can go."""
    finding: HunkFinding
    verdict: Verdict | None = None
    """Of the side without it, if that was run."""
    detail: str = ""
    log: str | None = None
