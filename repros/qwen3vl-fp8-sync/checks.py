"""Judge the engine by what its layers compute, so that a fix may store weights and scales as it likes."""

import zlib
from collections.abc import Callable
from typing import Any

import torch
from checkpoints import BLOCK, Weights, dequantised, is_projection

import repro_probe as probe

PROJECTIONS = "projections compute with the trainer's weights"
OTHERS = "other tensors equal the trainer's"
PRECISION = "the engine keeps the checkpoint's precision"
ADDRESSES = "weights stay where CUDA graphs read them"

# Rounding to FP8 costs a block about 0.027, and rounding its output to bfloat16 about 0.002.
FP8_TOLERANCE, BFLOAT16_TOLERANCE = 0.05, 0.01
INPUTS_PER_BLOCK = 4

FUSED = {"q_proj": ("qkv_proj", "q k v"), "gate_proj": ("gate_up_proj", "gate up")}
FUSED_INTO_ANOTHER = ("k_proj", "v_proj", "up_proj")
# The newest vLLM makes these anew after each load. They lie in host memory, which no CUDA graph reads.
HOST_COPIES = ("_k_scale_cpu", "_v_scale_cpu")


def checked_sync(trainer: Any, sync: Callable[[], None], case: str) -> Weights:
    """Run ms-swift's sync and judge the engine afterwards. Returns what the trainer holds."""
    model = trainer.engine.inner_model
    captured = _tensors(model)
    sync()
    now = _tensors(trainer.engine.inner_model)
    moved = [
        name for name, old in captured.items() if name not in now or _address(now[name]) != _address(old)
    ]
    _expect_none(moved, "the sync replaced", case)
    # A new name for old memory does no harm.
    known = {_address(old) for old in captured.values()}
    added = [name for name in now if name not in captured and _address(now[name]) not in known]
    _expect_none(added, "the sync added", case)
    synced = _checksums(trainer.engine.inner_model)
    weights = dict(trainer.bridge.export_weights(trainer.unwrapped_models, target_device="cpu"))
    check_engine(trainer, weights, case)
    # Replaying a graph runs no Python, so work that is left to the next forward pass would never be done.
    late = {name for name, _ in synced.items() ^ _checksums(trainer.engine.inner_model).items()}
    _expect_none(sorted(late), "the forward pass after the sync changed", case)
    return weights


def _expect_none(names: list[str], problem: str, case: str) -> None:
    probe.check(ADDRESSES, not names, f"{problem} {', '.join(names[:3])} ({case})" if names else "")


@torch.no_grad()
def check_engine(trainer: Any, weights: Weights, case: str) -> None:
    model, fp8 = trainer.engine.inner_model, trainer.args.model_info.quant_method == "fp8"

    def report(check: str, ok: bool, problem: str) -> None:
        probe.check(check, ok, "" if ok else f"{problem} ({case})")

    for name, tensor in weights.items():
        if name.endswith("_scale_inv"):
            continue
        if not is_projection(name):
            # vLLM pads the vocabulary.
            held = model.get_parameter(_in_vllm(name))[: len(tensor)].cpu()
            report(OTHERS, torch.equal(held, tensor.to(held.dtype)), f"{name} differs")
            continue
        parent, leaf, _ = name.rsplit(".", 2)
        if leaf in FUSED_INTO_ANOTHER:
            continue
        fused, parts = FUSED.get(leaf, (leaf, leaf.removesuffix("_proj")))
        layer = model.get_submodule(_in_vllm(f"{parent}.{fused}"))
        expected = torch.cat([_real(weights, f"{parent}.{part}_proj.weight") for part in parts.split()])
        error = _worst_block_error(layer, expected.to(probe.device))
        tolerance = FP8_TOLERANCE if fp8 else BFLOAT16_TOLERANCE
        report(PROJECTIONS, error <= tolerance, f"a block of {fused} has a relative error of {error:.3g}")
        bits = 8 * layer.weight.nbytes / expected.numel()
        report(PRECISION, bits == (8 if fp8 else 16), f"{fused} holds {bits:g} bits a weight")


def _worst_block_error(layer: torch.nn.Module, expected: torch.Tensor) -> float:
    """Each input meets one column of blocks, with signs, which quantising the input leaves exact."""
    columns = expected.shape[1] // BLOCK
    generator = torch.Generator().manual_seed(probe.seed)
    signs = torch.randn(columns, INPUTS_PER_BLOCK, BLOCK, generator=generator).sign().to(expected.device)
    given, _ = layer(torch.block_diag(*signs).bfloat16())
    wanted = torch.einsum("cik,nck->cin", signs, expected.unflatten(1, (columns, BLOCK)))
    gap, size = (
        each.reshape(columns, INPUTS_PER_BLOCK, -1, BLOCK).square().sum((1, 3)).sqrt()
        for each in (given.float().view(wanted.shape) - wanted, wanted)
    )
    # A block of zeros has no size of its own. NaN survives `max`, and fails the comparison.
    return float((gap / torch.where(size > 0, size, size.mean())).max())


def _real(weights: Weights, name: str) -> torch.Tensor:
    scales = weights.get(f"{name}_scale_inv")
    return weights[name].float() if scales is None else dequantised(weights[name], scales)


def _in_vllm(name: str) -> str:
    if name.startswith("lm_head."):
        return f"language_model.{name}"
    return name.removeprefix("model.").replace("language_model.", "language_model.model.")


def _tensors(model: torch.nn.Module) -> Weights:
    """Parameters, buffers and plain attributes. Holding them keeps their addresses from being reused."""
    return {
        f"{prefix}.{name}": value.detach()
        for prefix, module in model.named_modules()
        for name, value in {**vars(module), **module._parameters, **module._buffers}.items()
        if isinstance(value, torch.Tensor) and name not in HOST_COPIES
    }


def _checksums(model: torch.nn.Module) -> dict[str, int]:
    return {
        name: zlib.crc32(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        for name, tensor in _tensors(model).items()
    }


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
