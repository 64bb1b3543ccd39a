"""Folders keyed by content. An entry appears whole, by one rename, or not at all."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from harness import progress
from harness.errors import SetupError
from harness.text import decode

_ABOUT = "about.txt"
_SIZES = "sizes.msgpack"


@dataclass(frozen=True)
class Entry:
    path: Path
    about: str
    last_used: datetime

    def file_sizes(self) -> dict[int, int]:
        """By inode, as entries share files. Measured once: a full cache holds a million."""
        if not (self.path / _SIZES).exists():
            _measure(self.path)
        return msgspec.msgpack.decode((self.path / _SIZES).read_bytes(), type=dict[int, int])


class Cache:
    """Entries that this object has handed out are safe from pruning until it is closed."""

    def __init__(self) -> None:
        root = os.environ.get("REPRO_CACHE_DIR") or user_cache_path("mlrepro")
        self.root = Path(root).expanduser().absolute()
        self._entries = self.root / "environments"
        self._held: set[str] = set()
        self._holds = ExitStack()
        self._failed: dict[str, SetupError] = {}

    def close(self) -> None:
        self._holds.close()

    def get(self, key: str, about: str, build: Callable[[Path], object]) -> Path:
        path = self._entries / key
        if key in self._held:
            return path
        with self._locked(key, about):
            if key in self._failed:
                raise self._failed[key]
            if not (path / _ABOUT).exists():
                self._discard(key)
                staging = Path(tempfile.mkdtemp(prefix=f"{key}.", suffix=".partial", dir=self._entries))
                try:
                    staging.chmod(0o755)
                    build(staging)
                    _measure(staging)
                    (staging / _ABOUT).write_text(about, "utf-8", errors="replace")
                    staging.rename(path)
                except SetupError as error:
                    self._failed[key] = error
                    raise
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
            (path / _ABOUT).touch()
            fcntl.flock(self._holds.enter_context((path / _ABOUT).open()), fcntl.LOCK_SH)
        self._held.add(key)
        return path

    def find(self, prefix: str) -> list[Path]:
        """The entries whose keys begin so. They count as used, but are not held: there may be hundreds."""
        found = [
            file for file in self._entries.glob(f"{prefix}*/{_ABOUT}") if file.parent.suffix != ".partial"
        ]
        for file in found:
            os.utime(file)
        return sorted(file.parent for file in found)

    def entries(self) -> list[Entry]:
        return [
            Entry(file.parent, decode(file.read_bytes()), datetime.fromtimestamp(file.stat().st_mtime, UTC))
            for file in sorted(self._entries.glob(f"*/{_ABOUT}"))
            if file.parent.suffix != ".partial"
        ]

    @property
    def entries_folder(self) -> Path:
        return self._entries

    def forget(self, entry: Entry) -> None:
        """Whoever asks for it next builds it again."""
        (entry.path / _ABOUT).unlink(missing_ok=True)

    def prune(self, unused_since: datetime) -> list[Entry]:
        """Remove old entries and the remains of killed builds, but nothing that is in use."""
        old = {entry.path.name: entry for entry in self.entries() if entry.last_used <= unused_since}
        abandoned = {path.name.partition(".")[0] for path in self._entries.glob("*.partial")}
        removed = []
        for key in sorted(old.keys() | abandoned):
            try:
                with self._lock(key).acquire(blocking=False):
                    if key in old:
                        with (old[key].path / _ABOUT).open() as about:
                            fcntl.flock(about, fcntl.LOCK_EX | fcntl.LOCK_NB)
                            (old[key].path / _ABOUT).unlink()
                        removed.append(old[key])
                    self._discard(key)
            except (Timeout, BlockingIOError, FileNotFoundError):
                continue
        return removed

    def _discard(self, key: str) -> None:
        for path in self._entries.glob(f"{key}*"):
            if path.suffix == ".partial" or not (path / _ABOUT).exists():
                shutil.rmtree(path, ignore_errors=True)

    def _lock(self, key: str) -> FileLock:
        self._entries.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / key)

    @contextmanager
    def _locked(self, key: str, about: str) -> Iterator[None]:
        lock = self._lock(key)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            with progress.step(f"waiting for another build of {about}"):
                lock.acquire()
        try:
            yield
        finally:
            lock.release()


def _measure(folder: Path) -> None:
    stats = (os.lstat(f"{parent}/{name}") for parent, _, names in os.walk(folder) for name in [".", *names])
    sizes = {stat.st_ino: stat.st_blocks * 512 for stat in stats}
    partial = folder / f"{_SIZES}.{os.getpid()}"
    partial.write_bytes(msgspec.msgpack.encode(sizes))
    partial.replace(folder / _SIZES)
