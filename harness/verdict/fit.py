"""Did a newer release fail, or does the script no longer fit its API?"""

import re
from collections.abc import Sequence
from pathlib import Path

from harness.verdict.outcome import Finding
from harness.verdict.tracebacks import Frame

_WRONG_ARGUMENTS = re.compile(
    r"unexpected keyword argument|multiple values for|missing \d+ required|takes .* positional argument"
)


def no_longer_fits(finding: Finding, own_folders: Sequence[Path]) -> bool:
    """A name or an argument that the script uses is gone. The same error within upstream is upstream's."""
    error = finding.error
    if finding.outcome != "crash" or finding.reproduced or error is None or not error.frames:
        return False
    frames = list(error.frames)
    if error.type == "ImportError":
        return _is_own(frames[-1], own_folders) or frames[-1].function.startswith("__getattr")
    if error.type == "AttributeError" and "'NoneType' object" not in error.message:
        while frames and frames[-1].function.startswith("__getattr"):
            frames.pop()
    elif error.type == "TypeError" and _WRONG_ARGUMENTS.search(error.message):
        while frames and not _is_own(frames[-1], own_folders) and _passes_arguments_on(frames[-1]):
            frames.pop()
    else:
        return False
    return bool(frames) and _is_own(frames[-1], own_folders)


def _is_own(frame: Frame, folders: Sequence[Path]) -> bool:
    return any(map(Path(frame.file).is_relative_to, folders))


def _passes_arguments_on(frame: Frame) -> bool:
    return re.search(r"\*\w*args, \*\*\w*kwargs\)", frame.code) is not None
