"""What `--prove` found, in words."""

from harness.model import Hunk, HunkFinding, SideResult
from harness.text import printable

_PHRASES: dict[HunkFinding, str] = {
    "tested": "is needed",
    "supporting": "is needed by other hunks",
    "untested": "is UNTESTED: the checks pass without it",
    "redundant": "is REDUNDANT",
    "cosmetic": "changes no code",
    "unknown": "COULD NOT BE JUDGED",
}


def lines(side: SideResult) -> list[str]:
    return [printable(f"{each.file}:{each.line} {_PHRASES[each.finding]}{_why(each)}") for each in side.hunks]


def _why(hunk: Hunk) -> str:
    if not hunk.detail:
        return ""
    if hunk.verdict == "fixed":  # it could go alone, and the detail tells of it and others together
        return f"; {hunk.detail}"
    verdict = f", {hunk.verdict}" if hunk.finding == "tested" and hunk.verdict else ""
    return f"; without it{verdict}: {hunk.detail}"
