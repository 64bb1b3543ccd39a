"""Reading results folders, however they were merged, and whatever is left of a damaged one."""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from harness.errors import InputError
from harness.results.folder import RECORDS
from harness.results.records import FORMAT, Acceptance, Comparison, Nightly, Run

AnyRecord = Run | Comparison | Acceptance | Nightly

_DECODER: msgspec.json.Decoder[AnyRecord] = msgspec.json.Decoder(AnyRecord)
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class _Version(msgspec.Struct):
    format: int


class Place(NamedTuple):
    """Where a record lies, so that it need not stay in memory."""

    file: Path
    offset: int

    def comparison(self) -> Comparison:
        with self.file.open("rb") as file:
            file.seek(self.offset)
            return msgspec.json.decode(file.readline().removeprefix(codecs.BOM_UTF8), type=Comparison)

    def beside(self, name: str) -> Path | None:
        """A log or a patch. Records come from other machines, so a name must not lead out of its folder."""
        with suppress(OSError, ValueError, RuntimeError):
            path = (self.file.parent / name).resolve()
            if path.is_relative_to(self.file.parent.resolve()) and path.is_file():
                return path
        return None


def read_records(results: Path, damaged: list[str]) -> Iterator[tuple[AnyRecord, Place]]:
    """Each record once, even if its folder was copied twice. What cannot be read is named in `damaged`."""
    if not results.is_dir():
        raise InputError(f"{results}: no such folder of results")
    seen: set[object] = set()
    for file in _files(results, damaged):
        try:
            for record, place in _read_file(file, damaged):
                if (identity := _identity(record)) not in seen:
                    seen.add(identity)
                    yield record, place
        except OSError as error:
            damaged.append(f"{file}: {error.strerror}")


def _files(results: Path, damaged: list[str]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        damaged.append(f"{error.filename}: {error.strerror}")

    visited = set()
    for folder, folders, names in os.walk(results, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        if RECORDS in names:
            folders[:] = set(folders) - {"logs", "locks", "patches"}
            yield Path(folder, RECORDS)
        folders.sort()


def _read_file(path: Path, damaged: list[str]) -> Iterator[tuple[AnyRecord, Place]]:
    offset, lost = 0, list[str]()
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if text := line.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    record = _DECODER.decode(text)
                except _UNREADABLE as error:
                    with suppress(*_UNREADABLE):
                        _refuse_newer(path, msgspec.json.decode(text, type=_Version).format)
                    lost.append(f"line {number} ({error})")
                else:
                    _refuse_newer(path, record.format)
                    yield record, Place(path, offset)
            offset += len(line)
    if not offset:
        damaged.append(f"{path}: it is empty")
    if lost:
        damaged.append(f"{path}: left out {lost[0]}{f' and {len(lost) - 1} more' * (len(lost) > 1)}")


def _refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise InputError(
            f"{path}: written in results format {version}, and this mlrepro reads up to {FORMAT}; upgrade it"
        )


def _identity(record: AnyRecord) -> object:
    if isinstance(record, Run):
        return record.comparison, record.side, record.control, record.repeat
    return record.comparison if isinstance(record, Comparison) else record
