"""Reading the files that users hand us."""

import hashlib
import os
import re
from pathlib import Path

from harness.errors import InputError

MAX_INPUT_BYTES = 4 << 20


def read_input(path: Path, limit: int = MAX_INPUT_BYTES) -> str:
    """The file's text, without a BOM and with plain line ends. Bytes that are not UTF-8 are kept."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 10:,} KiB")
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")


def replace_file(path: Path, data: bytes) -> None:
    """A reader, such as a metrics collector, sees the old file or the new one and never half."""
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def without_credentials(text: str) -> str:
    """`git@` is the user that ssh needs, and no secret."""
    return re.sub(r'(?<=://)(?!git@)[^/@\s"\\]+@', "", text)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:20]
