"""A backend with its model and rows: what the properties are asked of."""

from __future__ import annotations

import os
import random
import tempfile
from functools import cached_property
from typing import Any
from unittest import mock

from transformers import Trainer

import repro_probe as probe
from repro_workloads.texts import text_of
from repro_workloads.training.interface import Backend, Job, loaded_from
from repro_workloads.training.run import Run

SGD_STEPS = 2  # the second shows a gradient that was not cleared, and is the first to move LoRA's A
SGD_RATE = 0.01
_STEPS_IN_EPOCH = 3


class Subject:
    def __init__(self, backend: type[Backend], folder: str) -> None:
        self.params, self.folder = probe.params, folder
        self.base = loaded_from(probe.model())
        if self.base.kind == "other":
            probe.skip(f"{type(self.base.model).__name__} does not predict tokens")
        self.base.model.to(probe.device)
        self.backend = backend(self.base)
        self.rows_in_step: int = self.params["batch_size"] * self.params["accumulation"]

    @cached_property
    def whole(self) -> Run:
        """The training that the keys describe."""
        return self.run(**self.saving(self.params["resume_step"]))

    @cached_property
    def one_batch(self) -> Run:
        return self.by_sgd(per_device_train_batch_size=self.rows_in_step, gradient_accumulation_steps=1)

    def by_sgd(self, dropout: bool = False, **changes: Any) -> Run:
        """Adam and clipping hide a gradient's scale. Unless that is changed, each step takes all rows."""
        plain = {"optim": "sgd", "learning_rate": SGD_RATE, "lr_scheduler_type": "constant"}
        plain |= {"max_steps": SGD_STEPS, "max_grad_norm": 0.0, "weight_decay": 0.0, "steps_in_epoch": 1}
        return self.run(dropout, **plain | changes)

    def saving(self, step: int) -> dict[str, Any]:
        return {"save_strategy": "steps", "save_steps": step}

    def run(self, dropout: bool = True, **changes: Any) -> Run:
        run = Run(os.path.join(tempfile.mkdtemp(dir=self.folder), "trained"), dropout)
        self.train(run, run.folder, **changes)
        return run

    def train(
        self,
        callback: Any,
        folder: str,
        tuner: str = "",
        steps_in_epoch: int = _STEPS_IN_EPOCH,
        **changes: Any,
    ) -> None:
        rows = [self._row(number) for number in range(steps_in_epoch * self.rows_in_step)]
        rank = self.params["lora_rank"] if (tuner or self.params["tuner"]) == "lora" else 0
        with _added_to_trainers(callback):
            self.backend.train(Job(rows, {**self._arguments(), "output_dir": folder, **changes}, rank))

    def _arguments(self) -> dict[str, Any]:
        return {
            "per_device_train_batch_size": self.params["batch_size"],
            "gradient_accumulation_steps": self.params["accumulation"],
            "max_steps": self.params["steps"],
            "learning_rate": self.params["learning_rate"],
            "optim": "adamw_torch",
            "lr_scheduler_type": "linear",
            "gradient_checkpointing": False,
            "bf16": self.params["dtype"] == "bfloat16",
            "fp16": False,
            "use_cpu": probe.device == "cpu",
            "seed": probe.seed % 2**31,
            "dataloader_num_workers": 0,
            "save_strategy": "no",
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "disable_tqdm": True,
            "report_to": "none",
        }

    def _row(self, number: int) -> tuple[str, str]:
        """One long answer among short ones: however a step is split, its batches differ in their labels."""
        seed, length = f"{probe.seed} {number}", self.params["sequence_tokens"]
        quarter, (step, place) = length // 4, divmod(number, self.rows_in_step)
        prompt = random.Random(seed).randint(quarter, 2 * quarter) if place else quarter
        answer = quarter // 2 if place else length - quarter - step * quarter // 2
        return text_of(self.base.tokenizer, prompt, f"{seed} asks"), text_of(
            self.base.tokenizer, answer, seed
        )


def _added_to_trainers(callback: Any) -> Any:
    """ms-swift makes its own Trainer, and each release takes callbacks in another way."""
    train = Trainer.train

    def with_callback(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        trainer.add_callback(callback)
        return train(trainer, *args, **kwargs)

    return mock.patch.object(Trainer, "train", with_callback)
