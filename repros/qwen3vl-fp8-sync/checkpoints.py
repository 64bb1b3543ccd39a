"""Seeded Qwen3-VL weights under transformers' names, and the block FP8 format of Qwen's checkpoints."""

import tempfile

import torch
from safetensors.torch import save_file
from transformers import Qwen3VLConfig, Qwen3VLForConditionalGeneration

BLOCK = 128
FP8 = torch.float8_e4m3fn

Weights = dict[str, torch.Tensor]


def config(width: int, heads: int, layers: int) -> Qwen3VLConfig:
    text = {
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": heads // 4,
        "head_dim": BLOCK,
        "num_hidden_layers": layers,
        "intermediate_size": 2 * BLOCK,
        "vocab_size": 128,
        "max_position_embeddings": 4096,
        "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20], "mrope_interleaved": True},
        "tie_word_embeddings": True,
        "dtype": "bfloat16",
    }
    vision = {
        "hidden_size": 64,
        "num_heads": 2,
        "depth": 1,
        "intermediate_size": 64,
        "out_hidden_size": width,
        "num_position_embeddings": 16,
        "deepstack_visual_indexes": [0],
    }
    return Qwen3VLConfig(
        text_config=text,
        vision_config=vision,
        architectures=[Qwen3VLForConditionalGeneration.__name__],
        tie_word_embeddings=True,
    )


def is_projection(name: str) -> bool:
    return name.endswith("_proj.weight")


def weights(config: Qwen3VLConfig, seed: int) -> Weights:
    generator = torch.Generator().manual_seed(seed)
    drawn = {}
    for name, parameter in _skeleton(config).named_parameters():
        values = 0.02 * torch.randn(parameter.shape, generator=generator)
        if is_projection(name):
            # Each block has its own magnitude, so a stale or misplaced scale shows. One is all zeros.
            sizes = 2 ** (2 - 6 * torch.rand(blocks(values)[:, :1, :, :1].shape, generator=generator))
            sizes[-1, :, seed % 2] = 0
            blocks(values).mul_(sizes)
        drawn[name] = values.bfloat16()
    return drawn


def blocks(matrix: torch.Tensor) -> torch.Tensor:
    """A view with the axes: row of blocks, row within it, column of blocks, column within it."""
    return matrix.unflatten(1, (-1, BLOCK)).unflatten(0, (-1, BLOCK))


def quantised(plain: Weights) -> Weights:
    result = dict(plain)
    for name in filter(is_projection, plain):
        values = blocks(plain[name].float())
        scales = values.abs().amax((1, 3)).clamp(min=1e-12) / torch.finfo(FP8).max
        result[name] = (values / scales[:, None, :, None]).to(FP8).view(plain[name].shape)
        result[f"{name}_scale_inv"] = scales
    return result


def quantised_per_tensor(plain: Weights) -> Weights:
    """The scales are powers of two, so that vLLM loses next to nothing when it gives fused layers one."""
    result = dict(plain)
    for name in filter(is_projection, plain):
        values = plain[name].float()
        scale = (values.abs().max() / torch.finfo(FP8).max).log2().ceil().exp2()
        result[name], result[f"{name}_scale"] = (values / scale).to(FP8), scale
    return result


def dequantised(values: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return blocks(values.float()).mul_(scales[:, None, :, None]).view(values.shape)


def save(config: Qwen3VLConfig, plain: Weights, fp8: bool, per_tensor: bool = False) -> str:
    folder = tempfile.mkdtemp()
    saved = Qwen3VLConfig.from_dict(config.to_dict())
    if fp8:
        saved.quantization_config = {
            "quant_method": "fp8",
            "activation_scheme": "dynamic",
            **({} if per_tensor else {"weight_block_size": [BLOCK, BLOCK]}),
            "ignored_layers": [
                name
                for name, module in _skeleton(config).named_modules()
                if isinstance(module, torch.nn.Linear) and not is_projection(f"{name}.weight")
            ],
        }
    saved.save_pretrained(folder)
    quantise = quantised_per_tensor if per_tensor else quantised
    save_file(quantise(plain) if fp8 else plain, f"{folder}/model.safetensors")
    return folder


def _skeleton(config: Qwen3VLConfig) -> Qwen3VLForConditionalGeneration:
    with torch.device("meta"):
        return Qwen3VLForConditionalGeneration(config)
