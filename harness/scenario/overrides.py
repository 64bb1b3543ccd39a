"""`key=value` words, in Hydra's override grammar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import OverrideType
from hydra.errors import HydraException

from harness.errors import InputError


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    text: str

    def __str__(self) -> str:
        return f"{self.key}={self.text}"

    def like(self, default: object) -> Any:
        """The value, as it was typed if the default is text: the version 4.50 is not the number 4.5."""
        if isinstance(default, str) and isinstance(self.value, int | float):
            return self.text
        return self.value


def parse_overrides(words: Sequence[str]) -> list[Override]:
    return [_parse(word) for word in words]


def _parse(word: str) -> Override:
    key, equals, text = word.partition("=")
    if not (key and equals):
        raise InputError(f"{word!r} is not an override of the form key=value")
    try:
        parsed = OverridesParser.create().parse_override(word)
    except HydraException as error:
        raise InputError(f"cannot read {word!r}; quote an unusual value, as in \"{key}='...'\"") from error
    if parsed.type is not OverrideType.CHANGE:
        raise InputError(f"{word!r}: keys can be changed, but not added or removed")
    if parsed.is_sweep_override():
        raise InputError(f"{word!r}: give one value")
    return Override(key.removeprefix("params."), parsed.value(), text)
