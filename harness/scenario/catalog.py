"""Where bugs are found: the built-in `configs/` and `repros/`, and a team's own."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.errors import InputError, unknown
from harness.files import read_input

_PACKAGE = Path(__file__).parent.parent
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parent

MAX_CONFIG_BYTES = 256 << 10
_MAX_DEPTH_OR_ALIASES = 16


@dataclass(frozen=True)
class Bug:
    id: str
    origin: str
    folder: Path
    document: dict[str, Any]
    starts_in: Path | None = None
    """Where its shell starts, if not in `folder`."""
    as_latest: bool = False
    """Whether to take it as its side `latest` runs it, with the keys of `on_latest`."""


@dataclass(frozen=True)
class Catalog:
    """Later roots win over earlier ones."""

    roots: tuple[Path, ...] = (BUILTIN,)

    @classmethod
    def including(cls, folders: Sequence[Path]) -> "Catalog":
        for folder in folders:
            if not (folder / "configs").is_dir():
                raise InputError(f"{folder}: a catalog is a folder that holds configs/ and repros/")
        return cls(tuple(dict.fromkeys([BUILTIN, *(folder.resolve() for folder in folders)])))

    def bug_ids(self, builtin: bool = True) -> list[str]:
        ids = sorted(Catalog(self.roots if builtin else self.roots[1:]).group("bug"))
        if not ids:
            raise InputError("without the built-in bugs there are none; name your catalog with --catalog DIR")
        return ids

    def group(self, name: str) -> dict[str, Path]:
        """The options of a config group, such as `bug` or `model`, and their files."""
        return {
            path.stem: path
            for root in self.roots
            for path in sorted((root / "configs" / name).glob("[!.]*"))
            if path.suffix.lower() in (".yaml", ".yml")
        }

    def file_of(self, bug_id: str) -> Path:
        paths = self.group("bug")
        if bug_id not in paths:
            raise InputError(f"{unknown('bug', bug_id, paths)}; for a bug of your own, add --catalog DIR")
        return paths[bug_id]

    def bug(self, bug_id: str) -> Bug:
        path = self.file_of(bug_id)
        return Bug(bug_id, str(path), path.parents[2] / "repros" / bug_id, read_yaml(path))


def catalog_folders(given: Sequence[str]) -> list[Path]:
    return [Path(each) for each in given or os.environ.get("REPRO_CATALOG", "").split(os.pathsep) if each]


def find_catalog(given: Sequence[str]) -> Catalog:
    """By default the current folder, where `repro new` writes, unless it would replace something built in."""
    folders = catalog_folders(given)
    if not folders and Path("configs/bug").is_dir() and Path("repros").is_dir():
        here, builtin = Catalog((Path(),)), Catalog()
        groups = (folder.name for folder in (BUILTIN / "configs").iterdir())
        if not any(here.group(name).keys() & builtin.group(name).keys() for name in groups):
            folders = [Path()]
    return Catalog.including(folders)


class _Loader(yaml.CSafeLoader):
    """Refuses what PyYAML would silently change: a repeated key, and a version that reads as a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise _refusal(key, f"{key.value} is given twice")
            seen.add(str(key.value))
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if item.tag.endswith(":float") and re.fullmatch(r"\d+\.\d+0", item.value):
                    number = float(item.value)
                    advice = f"put a version in quotes, or write the number as {number}"
                    raise _refusal(item, f"{key.value}: {item.value} would be read as {number}; {advice}")
        return super().construct_mapping(node, deep)


def _refusal(place: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)


def _limit_nesting(text: str) -> None:
    """A small file can still be deep enough to overflow the stack, or expand without end."""
    depth = aliases = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
        if max(depth, aliases) > _MAX_DEPTH_OR_ALIASES:
            raise _refusal(event, f"more than {_MAX_DEPTH_OR_ALIASES} levels or aliases")


# OmegaConf holds no dates; the schema reads them from text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_input(path, MAX_CONFIG_BYTES)
    if "\ufffd" in text:
        raise InputError(f"{path}: not UTF-8 text")
    try:
        _limit_nesting(text)
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
        hint = "; YAML is indented with spaces, not tabs" if has_tab else ""
        raise InputError(f"{path}: line {line + 1}: {error.problem}{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys and values")
    return document
