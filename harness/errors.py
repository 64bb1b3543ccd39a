"""The two failures that are told to the user in a line, without a traceback."""

from collections.abc import Iterable
from difflib import SequenceMatcher


class InputError(Exception):
    """Bad usage or a bad file: the user has something to correct."""


class SetupError(Exception):
    """An environment could not be made ready, so nothing can be said of the bug."""


def unknown(what: str, given: object, choices: Iterable[object]) -> InputError:
    """An error that offers the valid choices, nearest first."""
    typed = str(given).lower()
    ranked = sorted(map(str, choices), key=lambda name: -SequenceMatcher(None, typed, name.lower()).ratio())
    if not ranked:
        return InputError(f"unknown {what} {str(given)!r}; there is none to choose from")
    return InputError(f"unknown {what} {str(given)!r}; nearest: {', '.join(ranked[:4])}")
