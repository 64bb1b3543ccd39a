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
        self.most_rows = 0
        """In any one forward pass."""

    def on_train_begin(self, *_: Any, model: Any, train_dataloader: Any, **__: Any) -> None:
        self.model, self.start = model, weights_of(model)
        self.dataset = train_dataloader.dataset
        self._embeddings = model.get_input_embeddings()
        self._hook = torch.nn.modules.module.register_module_forward_pre_hook(self._count)
        if not self.dropout:
            _switch_off_dropout(model)

    def on_log(self, *_: Any, logs: dict[str, Any], **__: Any) -> None:
        if "loss" in logs:
            self.losses.append(float(logs["loss"]))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._hook.remove()
        self.end = weights_of(self.model)
        self.rows = [self.dataset[index] for index in range(len(self.dataset))]  # as the backend encodes them

    def _count(self, module: Any, inputs: tuple[Any, ...]) -> None:
        self.module_calls += 1
        if module is self._embeddings and inputs:
            self.most_rows = max(self.most_rows, len(inputs[0]))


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
