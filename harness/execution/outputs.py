"""The outputs that `compare` names: what the job printed, or files that it wrote."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.model import Output
from harness.text import decode, digest

_MAX_TEXT = 1 << 18
_MAX_READ_BYTES = 64 << 20


def output_of_file(name: str, path: Path, own_folders: Iterable[Path], hide: Callable[[str], str]) -> Output:
    """The names of `own_folders` differ from run to run or from side to side, so they are left out."""
    with path.open("rb") as file:
        data = file.read(_MAX_READ_BYTES)
        rest = hashlib.file_digest(file, "sha256").hexdigest()
    for folder in own_folders:
        data = data.replace(bytes(folder), b"<job>")
    whole = digest(hashlib.sha256(data).hexdigest(), rest)
    if b"\0" in data[:_MAX_TEXT]:
        return Output(name, "bytes", digest=whole)
    return Output(name, "text", hide(decode(data[: 2 * _MAX_TEXT]))[:_MAX_TEXT], digest=whole)
