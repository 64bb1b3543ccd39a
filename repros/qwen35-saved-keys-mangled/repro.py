"""Saving a Qwen3.5 vision-language model renames its tensors (huggingface/transformers#45357)."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from transformers import (
    MixtralConfig,
    MixtralForCausalLM,
    Qwen3_5ForCausalLM,
    Qwen3_5ForConditionalGeneration,
)

import repro_probe as probe
from tiny import qwen3_5

FOLDER = Path("checkpoint")
ORIGINAL_FORMAT = probe.params["save_original_format"]


def saved(model: torch.nn.Module, original_format: bool) -> qwen3_5.Tensors:
    model.save_pretrained("saved", save_original_format=original_format)
    return load_file("saved/model.safetensors")


checkpoint = qwen3_5.write_checkpoint(FOLDER, probe.seed, torch.float32)
model = Qwen3_5ForConditionalGeneration.from_pretrained(FOLDER)
again = saved(model, ORIGINAL_FORMAT)
strays = sorted(again.keys() - checkpoint.keys())
probe.check(
    "no tensor gets a new name", not strays, f"{len(strays)} of {len(again)} do, such as {strays[:1]}"
)
wrong = qwen3_5.differing(again, checkpoint)
probe.check("every tensor is saved unchanged", not wrong, f"{len(wrong)} are not, such as {wrong[:1]}")

# Deleting the renaming would hide the bug, but the text-only class needs it.
wrong = qwen3_5.differing(
    Qwen3_5ForCausalLM.from_pretrained(FOLDER).state_dict(), qwen3_5.text_half(checkpoint)
)
probe.check("the text half still loads", not wrong, f"{len(wrong)} tensors differ, such as {wrong[:1]}")

# So would never reversing a renaming, but Mixtral's checkpoints have other names than its modules.
config = MixtralConfig(vocab_size=8, hidden_size=64, intermediate_size=8, num_hidden_layers=1)
names = sorted(saved(MixtralForCausalLM(config), original_format=True))
expert = "model.layers.0.block_sparse_moe.experts.0.w1.weight"
probe.check("other models keep their original format", expert in names, f"Mixtral was saved as {names}")

probe.measure("tensors/s", lambda: len(saved(model, ORIGINAL_FORMAT)))
