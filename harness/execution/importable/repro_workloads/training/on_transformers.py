"""The `Trainer` of transformers, with peft for LoRA."""

from __future__ import annotations

from typing import Any

import peft
import torch
from transformers import Trainer, TrainingArguments, set_seed

import repro_probe as probe
from repro_models.loading import Loaded
from repro_workloads.training.interface import IGNORED, Job, loaded_from


class Backend:
    def __init__(self, base: Loaded) -> None:
        self.base = base
        self.is_seq2seq = base.model.config.is_encoder_decoder

    def train(self, job: Job) -> None:
        model, arguments = loaded_from(probe.model()).model, TrainingArguments(**job.arguments)
        if job.lora_rank:
            set_seed(arguments.seed)
            task = "SEQ_2_SEQ_LM" if self.is_seq2seq else "CAUSAL_LM"
            lora = peft.LoraConfig(task_type=task, r=job.lora_rank, target_modules="all-linear", **job.lora)
            model.enable_input_require_grads()  # as peft asks of those who use gradient checkpointing
            model = peft.get_peft_model(model, lora)
        rows = [self._encoded(*row) for row in job.rows]
        trainer = Trainer(model=model, args=arguments, train_dataset=rows, data_collator=self._padded)
        trainer.train(arguments.resume_from_checkpoint)

    def merge(self, adapter: str, folder: str) -> None:
        model = peft.PeftModel.from_pretrained(loaded_from(probe.model()).model, adapter)
        model.merge_and_unload().save_pretrained(folder)
        (self.base.processor or self.base.tokenizer).save_pretrained(folder)

    def _encoded(self, prompt: str, answer: str) -> dict[str, list[int]]:
        given = self.base.tokenizer(prompt)["input_ids"]
        wanted = self.base.tokenizer(answer, add_special_tokens=False)["input_ids"]
        if self.is_seq2seq:
            return {"input_ids": given, "labels": wanted}
        return {"input_ids": given + wanted, "labels": [IGNORED] * len(given) + wanted}

    def _padded(self, rows: list[dict[str, list[int]]]) -> dict[str, Any]:
        rows = [{**row, "attention_mask": [1] * len(row["input_ids"])} for row in rows]
        fillers = {"input_ids": self.base.tokenizer.pad_token_id, "attention_mask": 0, "labels": IGNORED}
        return {
            name: torch.nn.utils.rnn.pad_sequence([torch.tensor(row[name]) for row in rows], True, filler)
            for name, filler in fillers.items()
        }
