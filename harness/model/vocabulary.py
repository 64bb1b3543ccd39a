"""The words of docs/concepts.md, as types."""

from enum import IntEnum, StrEnum
from typing import Literal, get_args

BEFORE = "before"
LATEST = "latest"

Outcome = Literal["pass", "crash", "wrong", "oom", "timeout", "error", "skipped"]
Verdict = Literal[
    "inconclusive", "regressed", "unaffected", "not-reproduced", "not-fixed", "masked", "broken", "fixed"
]
Purpose = Literal["judging", "control", "steadiness", "timing", "growth"]
MemoryKind = Literal["host", "gpu"]
SymptomKind = Literal["crash", "wrong", "hang", "slow", "memory"]
Ailment = Literal["leak", "slow", "high_memory"]
"""The signature of a performance bug."""
Symptom = Literal["present", "absent", "unknown"]
"""Whether a side has the performance bug."""
SideKind = Literal["release", "patch", "wheel", "checkout", "url", "envfile", "setting"]

MEMORY_KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)
MEMORY_NAMES: dict[MemoryKind, str] = {"host": "host memory", "gpu": "GPU memory"}
AILMENTS: tuple[Ailment, ...] = get_args(Ailment)
SAYS_NOTHING: tuple[Outcome, ...] = ("oom", "timeout", "error", "skipped")
"""Outcomes that tell nothing of a bug, unless its signature names them."""


class Status(IntEnum):
    """The exit status."""

    AS_EXPECTED = 0
    UNEXPECTED = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3


class State(StrEnum):
    """What a side did in one comparison: its verdict, unless it has none or that would mislead."""

    FIXED = "fixed"
    NOT_FIXED = "not-fixed"
    MASKED = "masked"
    BROKEN = "broken"
    REGRESSED = "regressed"
    UNAFFECTED = "unaffected"
    REPRODUCED = "reproduced"  # `before` failed as reported
    NOT_REPRODUCED = "not-reproduced"  # `before` failed in another way
    PASSES = "passes"  # a release that is known to have the bug passed
    TOO_SLOW = "too-slow"  # right, but slower than the gate allows
    TOO_LARGE = "too-large"  # right, but it uses more memory than the gate allows
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"
    OUTDATED = "outdated"  # the script no longer fits the newest release
    NOT_INSTALLED = "not-installed"  # the newest release could not be installed

    @property
    def is_judged(self) -> bool:
        """Whether it tells anything of the bug."""
        return self not in (State.INCONCLUSIVE, State.SKIPPED, State.OUTDATED, State.NOT_INSTALLED)
