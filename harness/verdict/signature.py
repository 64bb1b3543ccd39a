"""Is this failure the reported one?"""

import re

from harness.scenario.schema import Signature
from harness.verdict.tracebacks import Error, Frame


def matches(signature: Signature, error: Error) -> bool:
    """Whether one exception has the signature's type, message and place."""
    raised_at = error.frames[-1] if error.frames else Frame("", 0, "")
    through = signature.through
    return (
        (not signature.type or _same_type(error.type, signature.type))
        and (not signature.message or re.search(signature.message, error.message) is not None)
        and (not signature.file or _in_file(raised_at, signature.file))
        and (not signature.function or raised_at.function == signature.function)
        and (not through or any(_in_file(each, through) or each.function == through for each in error.frames))
    )


def _same_type(raised: str, named: str) -> bool:
    return f".{raised}".endswith(f".{named}")


def _in_file(frame: Frame, file: str) -> bool:
    return f"/{frame.file}".endswith(f"/{file}")
