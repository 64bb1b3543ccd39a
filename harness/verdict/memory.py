"""Does a side use more or less memory than `before`?"""

from collections.abc import Sequence
from statistics import median

from harness.model import MEMORY_KINDS, Memory, MemoryKind, Run, Status
from harness.verdict.rules import worst

MIN_EFFECT = 0.05
MIN_BYTES = 16 << 20
"""A Python process's peak moves by a few megabytes from run to run, whatever its size."""


def peaks_of(runs: Sequence[Run], of: MemoryKind) -> list[int]:
    """Of those that did the usual work, to its end. How long the others go on is chance."""
    return [peak for peak in _peaks(runs, of) if peak]


def compare_memory(before: Sequence[Run], side: Sequence[Run]) -> list[Memory]:
    """A finding for the host and one for the GPUs, where both sides have peaks."""
    # A `before` that leaves the GPUs unused has no peak there, but a side that fills them uses more.
    unused = {of: [MIN_BYTES] * _peaks(before, of).count(0) for of in MEMORY_KINDS}
    peaks = ((of, peaks_of(before, of) or unused[of], peaks_of(side, of)) for of in MEMORY_KINDS)
    return [_finding(of, old, new) for of, old, new in peaks if old and new]


def worse(found: Sequence[Memory]) -> Memory | None:
    order = ("same", "less", "unknown", "more")
    return max(found, key=lambda each: (order.index(each.change), each.ratio), default=None)


def memory_status(found: Sequence[Memory], max_percent: float) -> Status:
    """Each is held to the limit. A gate that had nothing to measure, or only noise, has not been passed."""
    if not found:
        return Status.COULD_NOT_TELL
    over = (each for each in found if each.ratio > 1 + max_percent / 100 and each.change != "same")
    return worst(Status.UNEXPECTED if each.change == "more" else Status.COULD_NOT_TELL for each in over)


def _peaks(runs: Sequence[Run], of: MemoryKind) -> list[int | None]:
    whole = (
        run for run in runs if run.outcome in ("pass", "wrong") and run.purpose not in ("timing", "growth")
    )
    return [run.peak_gpu_bytes if of == "gpu" else run.peak_host_bytes for run in whole]


def _finding(of: MemoryKind, old: Sequence[int], new: Sequence[int]) -> Memory:
    ratio = median(new) / median(old)
    if abs(ratio - 1) < MIN_EFFECT or abs(median(new) - median(old)) < MIN_BYTES:
        return Memory("same", ratio, of)
    if min(new) > max(old):
        return Memory("more", ratio, of)
    return Memory("less" if max(new) < min(old) else "unknown", ratio, of)
