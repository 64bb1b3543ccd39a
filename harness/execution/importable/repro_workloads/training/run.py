"""What is seen of one training. A callback only looks on, so each backend is seen in the same way."""

from __future__ import annotations

from typing import Any

import torch
from transformers import TrainerCallback

_CHANCES = ("dropout", "layerdrop", "jitter_noise")


class Run(TrainerCallback):
    def __init__(self, folder: str, dropout: bool) -> None:
        self.folder, self.dropout = folder, dropout
        self.losses: list[float] = []
        self.module_calls = 0
        self.batches: list[list[list[list[int]]]] = []
        """For each step, the padded rows of each forward pass."""

    def on_train_begin(self, *_: Any, model: Any, train_dataloader: Any, **__: Any) -> None:
        self.model, self.start = model, weights_of(model)
        self.dataset = train_dataloader.dataset
        self._words = model.get_input_embeddings().weight
        self._hook = torch.nn.modules.module.register_module_forward_pre_hook(self._count)
        if not self.dropout:
            _switch_off_dropout(model)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.batches.append([])

    def on_log(self, *_: Any, logs: dict[str, Any], **__: Any) -> None:
        if "loss" in logs:
            self.losses.append(float(logs["loss"]))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._hook.remove()
        self.end = weights_of(self.model)
        self.rows = [self.dataset[index] for index in range(len(self.dataset))]  # as the backend encodes them

    def rows_in(self, step: int) -> list[Any]:
        """Those that the step drew, whichever side they were padded on."""
        padded = [each for batch in self.batches[step] for each in batch]

        def was_drawn(ids: list[int]) -> bool:
            return any(ids in (each[: len(ids)], each[-len(ids) :]) for each in padded)

        return [row for row in self.rows if was_drawn(list(row["input_ids"]))]

    def _count(self, module: Any, inputs: tuple[Any, ...]) -> None:
        self.module_calls += 1
        if (
            isinstance(module, torch.nn.Embedding)
            and module.weight is self._words
            and self.batches
            and inputs
        ):
            self.batches[-1].append(inputs[0].tolist())


def weights_of(model: Any) -> dict[str, Any]:
    """A copy of those that are trained."""
    trained = ((name, weight) for name, weight in model.named_parameters() if weight.requires_grad)
    return {name: weight.detach().to("cpu", torch.float32, copy=True) for name, weight in trained}


def _switch_off_dropout(model: Any) -> None:
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
        for name, value in vars(module).items():
            if isinstance(value, float) and any(word in name for word in _CHANCES):
                setattr(module, name, 0.0)
