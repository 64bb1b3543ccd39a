"""The reference: plain torch, one row at a time, with no padding, no Trainer and no loss of the model's."""

from __future__ import annotations

import math
from copy import copy
from typing import Any

import torch

import repro_probe as probe
from repro_workloads.training.interface import IGNORED
from repro_workloads.training.run import Run, weights_of


def logits(model: Any, row: Any) -> Any:
    # An encoder-decoder makes its decoder's input from the labels.
    names = ("input_ids", "labels") if model.config.is_encoder_decoder else ("input_ids",)
    inputs = {name: torch.tensor([row[name]], device=probe.device) for name in names}
    mask = torch.ones_like(inputs["input_ids"])
    return model(**inputs, attention_mask=mask, use_cache=False).logits[0].float()


def loss(model: Any, rows: list[Any]) -> Any:
    """The mean over the labelled tokens of all rows."""
    shift = 0 if model.config.is_encoder_decoder else 1
    labels = [torch.tensor(row["labels"][shift:], device=probe.device) for row in rows]
    scores = [logits(model, row)[: len(wanted)] for row, wanted in zip(rows, labels)]
    return torch.nn.functional.cross_entropy(torch.cat(scores), torch.cat(labels), ignore_index=IGNORED)


def repeated(run: Run, steps: list[list[Any]], rate: float, clip: float = math.inf) -> Run:
    """Gradient descent on the run's own model, from where it started, with these rows in each step."""
    again, model = copy(run), run.model.train()
    model.load_state_dict(run.start, strict=False)
    optimiser = torch.optim.SGD(model.parameters(), rate)
    again.losses = []
    for rows in steps:
        optimiser.zero_grad()
        (found := loss(model, rows)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimiser.step()
        again.losses.append(found.item())
    again.end = weights_of(model)
    return again
