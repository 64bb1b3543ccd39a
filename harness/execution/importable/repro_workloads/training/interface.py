"""What a backend is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import torch

import repro_probe as probe
from repro_models.loading import Loaded, load

IGNORED = -100  # the label of a token that is not trained on


@dataclass(frozen=True)
class Job:
    rows: list[tuple[str, str]]
    """Prompts with their answers."""
    arguments: dict[str, Any]
    """As `TrainingArguments` takes them."""
    lora_rank: int
    """0 trains every weight."""

    @property
    def lora(self) -> dict[str, Any]:
        # A scale of 1 would hide a merge that forgets it. peft refuses dropout on fused experts.
        return {"lora_alpha": 4 * self.lora_rank, "lora_dropout": 0.0}


class Backend(Protocol):
    def __init__(self, base: Loaded) -> None: ...

    def train(self, job: Job) -> None:
        """With a `Trainer` of transformers, or a subclass."""

    def merge(self, adapter: str, folder: str) -> None:
        """Write a whole checkpoint, in which that LoRA is merged."""


def loaded_from(folder: str) -> Loaded:
    return load(folder, getattr(torch, probe.params["dtype"]), probe.params["remote_code"])
