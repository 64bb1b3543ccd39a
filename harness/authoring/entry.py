"""The files of a new catalog entry. Nothing that exists is overwritten."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.errors import InputError
from harness.scenario.catalog import Catalog


@dataclass(frozen=True)
class Entry:
    root: Path
    id: str

    @classmethod
    def vacant(cls, bug_id: str, catalogs: Sequence[Path]) -> "Entry":
        """In the last `--catalog`, else in the current folder."""
        if not re.fullmatch(r"\w[\w.-]{0,99}", bug_id):
            raise InputError(f"{bug_id!r} is not an id: use letters, digits, dots and dashes")
        entry = cls((catalogs[-1] if catalogs else Path()).absolute(), bug_id)
        for path in filter(
            None, (Catalog((*Catalog().roots, entry.root)).group("bug").get(bug_id), entry.folder)
        ):
            if path.exists():
                raise InputError(f"{path} already exists; choose another id")
        return entry

    @property
    def folder(self) -> Path:
        return self.root / "repros" / self.id

    @property
    def catalog_option(self) -> list[str]:
        return [] if self.root.resolve() in Catalog().roots else ["--catalog", str(self.root)]

    def write(self, config: Mapping[str, Any], files: Mapping[str, str]) -> list[Path]:
        """The config goes last, so that a bug is listed only once it is whole."""
        texts = {self.folder / name: text for name, text in files.items()}
        document = yaml.safe_dump(
            config, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110
        )
        texts[self.root / "configs" / "bug" / f"{self.id}.yaml"] = document
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", errors="surrogateescape") as file:
                file.write(text)
        return list(texts)
