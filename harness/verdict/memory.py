"""Does a side use more or less memory than `before`?"""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from harness.model import Memory, Run, Status

MIN_EFFECT = 0.05
# A Python process's peak moves by a few megabytes from run to run, whatever its size.
_MIN_BYTES = 16 << 20


def compare_memory(before: Sequence[Run], side: Sequence[Run]) -> Memory | None:
    """The worse of the findings for the host and for the GPUs, from runs that did the same work."""
    host = _finding("host", [run.peak_host_bytes for run in before], [run.peak_host_bytes for run in side])
    gpu = _finding("gpu", [run.peak_gpu_bytes for run in before], [run.peak_gpu_bytes for run in side])
    order = ("same", "less", "unknown", "more")
    return max(
        filter(None, (host, gpu)), key=lambda each: (order.index(each.change), each.ratio), default=None
    )


def memory_status(memory: Memory | None, max_percent: float) -> Status:
    """A gate that had nothing to measure, or only noise, has not been passed."""
    if memory is None:
        return Status.COULD_NOT_TELL
    if memory.ratio <= 1 + max_percent / 100 or memory.change == "same":
        return Status.AS_EXPECTED
    return Status.UNEXPECTED if memory.change == "more" else Status.COULD_NOT_TELL


def _finding(
    of: Literal["host", "gpu"], before: Sequence[int | None], side: Sequence[int | None]
) -> Memory | None:
    old, new = ([peak for peak in peaks if peak] for peaks in (before, side))
    if not (old and new):
        return None
    ratio = median(new) / median(old)
    if abs(ratio - 1) < MIN_EFFECT or abs(median(new) - median(old)) < _MIN_BYTES:
        return Memory("same", ratio, of)
    if min(new) > max(old):
        return Memory("more", ratio, of)
    return Memory("less" if max(new) < min(old) else "unknown", ratio, of)
