"""What the result of a side without one hunk says of that hunk."""

import re
from typing import NamedTuple

from harness.model import Error, HunkFinding, SideResult, Verdict

_UNDEFINED = {"ImportError", "ModuleNotFoundError", "NameError", "UnboundLocalError"}
_MALFORMED = {"SyntaxError", "IndentationError", "TabError"}


class Finding(NamedTuple):
    finding: HunkFinding
    detail: str = ""
    verdict: Verdict | None = None
    log: str | None = None

    @property
    def is_needed(self) -> bool:
        return self.finding in ("tested", "supporting")


def finding_of(before: SideResult, side: SideResult, added: str) -> Finding:
    """`side` lacks the hunk, which adds the lines `added`. With the hunk it was fixed."""
    shown = side.control if side.outcome == "pass" and side.control and side.control.failure else side
    why = f"on the control: {shown.failure}" if shown is not side else side.failure
    finding: HunkFinding
    if shown.error and not shown.reproduced and _lacks_code(shown.error, added):
        finding = "supporting"
    elif not before.reproduced:
        finding, why = "unknown", "before did not show the bug this time"
    elif side.verdict == "inconclusive":
        finding, why = "unknown", why or "the runs were too few or too noisy to tell"
    elif side.verdict == "fixed":
        finding = "untested"
    else:
        finding, why = "tested", why or _unfailing(side)
    return Finding(finding, why, side.verdict, shown.log)


def _unfailing(side: SideResult) -> str:
    """Why a side is not fixed, although all its runs pass."""
    return "an output differs from that of before" if side.verdict == "regressed" else "the symptom is back"


def _lacks_code(error: Error, added: str) -> bool:
    """Other hunks use what this one defines. That shows nothing of whether it is right."""
    if error.type in _UNDEFINED | _MALFORMED:
        return True
    lacked = re.search(
        r"(?<!'NoneType' object) has no attribute '(\w+)'|keyword argument '(\w+)'", error.message
    )
    return lacked is not None and re.search(rf"\b{lacked[1] or lacked[2]}\b", added) is not None
