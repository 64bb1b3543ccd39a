"""A pack: entries of the cache in one zip file, for a machine without a network."""

import os
import platform
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal
from zipfile import BadZipFile, ZipFile

import msgspec

from harness import progress
from harness.environment.cache import Cache
from harness.errors import InputError
from harness.text import printable

_MANIFEST = "mlrepro-pack.json"
# So a pack can neither name a path nor pass for an environment.
_Key = Annotated[str, msgspec.Meta(pattern=r"^packed-[0-9a-f]{20,40}\Z")]


@dataclass(frozen=True)
class Item:
    key: str
    about: str
    write: Callable[[Path], object]
    """Fills the entry's folder."""


class Listed(msgspec.Struct, frozen=True):
    key: _Key
    about: str
    files: Annotated[list[str], msgspec.Meta(min_length=1)]


class Manifest(msgspec.Struct, frozen=True):
    format: Literal[1]
    machine: str
    bugs: list[str]
    entries: list[Listed]


@contextmanager
def writing(out: Path) -> Iterator[ZipFile]:
    """`out` appears whole, or stays as it was."""
    if out.exists() and not out.is_file():
        raise InputError(f"cannot write {out}: it is not a plain file")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".mlrepro-", dir=out.absolute().parent)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    with staging as folder:
        with ZipFile(Path(folder, "pack"), "w") as archive:
            yield archive
        Path(folder, "pack").replace(out)


def add_all(archive: ZipFile, bugs: Sequence[str], items: Sequence[Item]) -> Manifest:
    with progress.step("writing the pack"):
        manifest = Manifest(1, platform.machine(), list(bugs), [_add(archive, item) for item in items])
    archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
    return manifest


def _add(archive: ZipFile, item: Item) -> Listed:
    beside = Path(str(archive.filename)).parent  # a temporary folder may be too small for torch
    with tempfile.TemporaryDirectory(dir=beside) as folder:
        item.write(Path(folder))
        files = sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())
        for file in files:
            archive.write(Path(folder, file), f"{item.key}/{file}")
    return Listed(item.key, item.about, files)


def unpack(file: Path) -> Manifest:
    """Nothing is written until all of the file has been checked. Entries that are there already stay."""
    manifest = _checked(file)
    with ZipFile(file) as archive, progress.step(f"unpacking {file}"):
        for entry in manifest.entries:
            # A cache keeps a file open for each entry that it has handed out.
            with closing(Cache()) as cache:
                cache.get(entry.key, printable(entry.about), partial(_extract, archive, entry))
    return manifest


def _checked(file: Path) -> Manifest:
    again = "write it with `repro env pack`"
    try:
        opened = file.open("rb")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    try:
        with opened, ZipFile(opened) as archive:
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=Manifest)
            is_whole = archive.testzip() is None and _holds_what_it_lists(archive, manifest)
    except (KeyError, msgspec.ValidationError) as error:
        raise InputError(f"{file}: not a pack that this release of mlrepro reads; {again}") from error
    # zipfile lets each of these through for one kind of damage or another.
    except (
        BadZipFile,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        zlib.error,
        msgspec.DecodeError,
    ) as error:
        raise InputError(f"{file}: not a pack, or a damaged one; copy it again, or {again}") from error
    if not is_whole:
        raise InputError(f"{file}: the pack is damaged; copy it again, or {again}")
    if manifest.machine != platform.machine():
        raise InputError(
            f"{file}: packed for {manifest.machine!r}, and this machine is {platform.machine()!r}"
        )
    return manifest


def _holds_what_it_lists(archive: ZipFile, manifest: Manifest) -> bool:
    listed = {f"{entry.key}/{file}" for entry in manifest.entries for file in entry.files}
    return listed <= set(archive.namelist()) and all(os.path.normpath(name) == name for name in listed)


def _extract(archive: ZipFile, entry: Listed, folder: Path) -> None:
    for file in entry.files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with archive.open(f"{entry.key}/{file}") as source, (folder / file).open("wb") as target:
            shutil.copyfileobj(source, target)
