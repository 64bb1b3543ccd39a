"""A Qwen3.5 vision-language checkpoint with random weights, laid out as the published ones are."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import Qwen3_5Config, Qwen3_5ForConditionalGeneration

from tiny.weights import seeded

Tensors = dict[str, torch.Tensor]


def write_checkpoint(folder: Path, seed: int, dtype: torch.dtype) -> Tensors:
    """Return what was written. `save_pretrained` plays no part, as some releases rename tensors in it."""
    text = {
        "vocab_size": 40,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "head_dim": 16,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 1,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
    }
    vision = {
        "depth": 1,
        "hidden_size": 16,
        "intermediate_size": 32,
        "out_hidden_size": 32,
        "num_heads": 1,
        "patch_size": 2,
        "num_position_embeddings": 9,
    }
    config = Qwen3_5Config(text_config=text, vision_config=vision)
    model = seeded(Qwen3_5ForConditionalGeneration(config), seed)
    tensors = {name: tensor.to(dtype) for name, tensor in model.state_dict().items()}
    config.dtype = config.text_config.dtype = config.vision_config.dtype = dtype
    config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return tensors


def text_half(tensors: Tensors) -> Tensors:
    """The language model's tensors, under the names that the text-only class gives them."""
    return {
        name.replace("language_model.", ""): each for name, each in tensors.items() if "visual" not in name
    }


def differing(got: Tensors, wanted: Tensors) -> list[str]:
    """The wanted tensors that are missing, or have another dtype or other values."""
    return [
        name
        for name, tensor in wanted.items()
        if name not in got or got[name].dtype != tensor.dtype or not torch.equal(got[name], tensor)
    ]
