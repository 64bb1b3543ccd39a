"""Where bugs are found: the built-in `configs/` and `repros/`, and a team's own."""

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


@dataclass(frozen=True)
class Bug:
    id: str
    origin: str
    folder: Path
    document: dict[str, Any]


@dataclass(frozen=True)
class Catalog:
    """Later roots win over earlier ones."""

    roots: tuple[Path, ...] = (BUILTIN,)

    @classmethod
    def including(cls, folders: Sequence[Path]) -> "Catalog":
        for folder in folders:
            if not (folder / "configs").is_dir():
                raise InputError(f"{folder}: a catalog is a folder that holds configs/ and repros/")
        return cls((BUILTIN, *(folder.resolve() for folder in folders)))

    def group(self, name: str) -> dict[str, Path]:
        """The options of a config group, such as `bug` or `model`, and their files."""
        return {
            path.stem: path
            for root in self.roots
            for path in sorted((root / "configs" / name).glob("[!.]*"))
            if path.suffix.lower() in (".yaml", ".yml")
        }

    def bug(self, bug_id: str) -> Bug:
        paths = self.group("bug")
        if bug_id not in paths:
            raise unknown("bug", bug_id, paths)
        path = paths[bug_id]
        return Bug(bug_id, str(path), path.parents[2] / "repros" / bug_id, read_yaml(path))


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# OmegaConf holds no dates; the schema reads them from text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_input(path, MAX_CONFIG_BYTES)
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        hint = "; YAML is indented with spaces, not tabs" if "\t" in text.split("\n")[line] else ""
        raise InputError(f"{path}: line {line + 1}: {error.problem}{hint}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys and values")
    return document
