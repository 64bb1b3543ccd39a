"""The interface through which each library generates. Each file here drives one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

from repro_workloads.generating.inputs import Prompt
from repro_workloads.generating.reference import Reference

TOP = 20  # the most that engines report by default


@dataclass(frozen=True)
class Answer:
    tokens: list[int]
    chosen: list[float] = field(default_factory=list)
    """The log-probability of each token. A beam need not have them."""
    highest: list[list[float]] = field(default_factory=list)
    """The `TOP` highest at each step, in falling order."""
    score: float | None = None
    """A beam's sum of log-probabilities, if the backend tells it."""
    prompt: list[int] | None = None
    """The prompt's tokens, if they need not be those that transformers gives."""


class Backend(Protocol):
    dtype: Any
    """What it says that it runs in."""
    banned: Sequence[int]
    """Tokens that it was told never to say."""
    model: Any
    """The torch module that it runs, or None if that is in another process."""

    def answer(
        self, prompts: Sequence[Prompt], tokens: int, beams: int = 1, scored: bool = True
    ) -> list[list[Answer]]:
        """In one batch and without sampling: for each prompt its beams, best first."""


def start(name: str, reference: Reference) -> Backend:
    """It loads `reference.path`, and raises `NotPromised` for what it does not offer."""
    backend: Backend = import_module(f"{__name__}.{name}").Backend(reference)
    return backend
