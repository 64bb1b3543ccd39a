"""What replaces the GPU, Megatron and vLLM's engine process. Import it before vllm and swift."""

import importlib.util
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
import vllm.platforms
from checkpoints import BLOCK, FP8, Weights, dequantised, quantised
from repro_workloads.swift_names import is_release_3
from vllm.platforms.interface import DeviceCapability, Platform, PlatformEnum

import repro_probe as probe

IS_REPORTED_VLLM = vllm.__version_tuple__ < (0, 12)

# An H100 runs block FP8 on CUTLASS, in the report's vLLM with transposed scales. An L40 runs it on Triton.
CAPABILITIES = {"H100": DeviceCapability(9, 0), "L40": DeviceCapability(8, 9)}


class CpuAsGpu(Platform):
    """vLLM's own CPU platform has no block FP8, and repacks unquantised weights."""

    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu"
    dist_backend = "gloo"
    simple_compile_backend = "eager"
    card = "H100"

    @classmethod
    def get_device_capability(cls, device_id: int = 0) -> DeviceCapability:
        return CAPABILITIES[cls.card]

    @classmethod
    def get_attn_backend_cls(cls, *args: Any, **kwargs: Any) -> str:
        name = "TorchSDPABackend" if IS_REPORTED_VLLM else "CPUAttentionBackend"
        return f"vllm.v1.attention.backends.cpu_attn.{name}"


def cards() -> Iterator[str]:
    """Become each card in turn, ending on the H100. A real GPU is only itself."""
    if probe.device == "cuda":
        yield torch.cuda.get_device_name()
        return
    for CpuAsGpu.card in reversed(CAPABILITIES):
        yield CpuAsGpu.card


def _quantise_groups(x: torch.Tensor, group_size: int, **layout: Any) -> tuple[torch.Tensor, torch.Tensor]:
    groups = x.float().unflatten(-1, (-1, group_size))
    scales = groups.abs().amax(-1).clamp(min=1e-10) / torch.finfo(FP8).max
    return (groups / scales[..., None]).flatten(-2).to(FP8), scales


def _quantise_tensor(x: torch.Tensor, scale: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    largest = torch.finfo(FP8).max
    return (x.float() / scale).clamp(-largest, largest).to(FP8), scale


def _block_product(
    x: torch.Tensor,
    weight: torch.Tensor,
    x_scales: torch.Tensor,
    scales: torch.Tensor,
    block_size: list[int],
    output_dtype: torch.dtype,
) -> torch.Tensor:
    if weight.dtype != FP8 or [BLOCK * count for count in scales.shape] != list(weight.shape):
        raise RuntimeError(f"scales of {list(scales.shape)} for {weight.dtype} of {list(weight.shape)}")
    inputs = x.float() * x_scales.repeat_interleave(BLOCK, -1)
    return (inputs @ dequantised(weight, scales).T).to(output_dtype)


def _cutlass_product(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor, out_dtype: torch.dtype
) -> torch.Tensor:
    # The H100's kernel takes row-major scales, so a transposed view does not do.
    in_memory = scale_b.as_strided(scale_b.shape, (scale_b.shape[1], 1))
    return _block_product(a, b.T, scale_a, in_memory.T, [BLOCK, BLOCK], out_dtype)


def _replace_reported_kernels() -> None:
    from vllm.model_executor.layers.quantization import fp8
    from vllm.model_executor.layers.quantization.utils import fp8_utils

    fp8.cutlass_block_fp8_supported = lambda: CpuAsGpu.card == "H100"
    fp8_utils.per_token_group_quant_fp8 = _quantise_groups
    fp8_utils.w8a8_block_fp8_matmul = _block_product
    # Both cards run per-tensor FP8 on CUTLASS, which takes its input unpadded.
    fp8.Fp8LinearOp = partial(fp8.Fp8LinearOp, pad_output=False)
    fp8_utils.ops.scaled_fp8_quant = _quantise_tensor
    fp8_utils.ops.cutlass_scaled_mm = _cutlass_product


def _newest_cutlass_product(
    a: torch.Tensor,
    b: torch.Tensor,
    scale_a: torch.Tensor,
    scale_b: torch.Tensor,
    out_dtype: torch.dtype,
    bias: None = None,
) -> torch.Tensor:
    if scale_b.numel() == 1:
        return ((a.float() * scale_a) @ (b.float() * scale_b)).to(out_dtype)
    # This kernel takes column-major scales, which is how the checkpoint has them.
    in_memory = scale_b.as_strided(scale_b.shape, (1, scale_b.shape[0]))
    return _block_product(a, b.T, scale_a, in_memory.T, [BLOCK, BLOCK], out_dtype)


def _replace_newest_kernels() -> None:
    """vLLM's own classes lay out the weights. It would prefer DeepGEMM or Marlin, which have no stand-in."""
    from vllm.model_executor.kernels.linear import register_linear_kernel
    from vllm.model_executor.kernels.linear.fp8 import cutlass, triton
    from vllm.model_executor.layers.quantization.utils import fp8_utils

    cutlass.CutlassFp8BlockLinearKernel.is_supported = lambda *_: (CpuAsGpu.card == "H100", "not an H100")
    triton.TritonFp8BlockLinearKernel.is_supported = lambda *_: (True, None)
    for kernel in (cutlass.CutlassFp8BlockLinearKernel, triton.TritonFp8BlockLinearKernel):
        register_linear_kernel(kernel, PlatformEnum.OOT, "fp8_block")
    register_linear_kernel(cutlass.CutlassFp8LinearKernel, PlatformEnum.OOT, "fp8")
    cutlass.cutlass_fp8_supported = lambda: True
    cutlass.ops.scaled_fp8_quant = _quantise_tensor
    cutlass.ops.cutlass_scaled_mm = _newest_cutlass_product
    fp8_utils.w8a8_triton_block_scaled_mm = _block_product


def _replace_gpu() -> None:
    vllm.platforms._current_platform = CpuAsGpu()
    if IS_REPORTED_VLLM:
        _replace_reported_kernels()
    else:
        _replace_newest_kernels()


def _replace_megatron() -> None:
    # swift/megatron/__init__.py clones and installs Megatron-LM, so the package is made without running it.
    spec = importlib.util.find_spec("swift.megatron")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    megatron = MagicMock()
    megatron.core.__version__ = "0.15.0"
    megatron.training.get_wandb_writer.return_value = None
    sys.modules.update({"megatron": megatron, "megatron.core": megatron.core})
    sys.modules["megatron.training"] = megatron.training
    for name in (
        "megatron.core.distributed",
        "megatron.core.optimizer",
        "megatron.core.packed_seq_params",
        "megatron.core.rerun_state_machine",
        "megatron.core.transformer.enums",
        "megatron.training.datasets.data_samplers",
        "mcore_bridge.model",
        "swift.megatron.model",
        "swift.megatron.utils",
    ):
        sys.modules[name] = MagicMock()


class Bridge:
    """Exports `weights` as the recipe would: only blockwise parameters keep their FP8 values and scales."""

    def __init__(self, recipe: str) -> None:
        self.recipe = recipe
        self.weights: Weights = {}

    def export_weights(
        self, models: object, target_device: str | None = None
    ) -> Iterator[tuple[str, torch.Tensor]]:
        for name, tensor in (quantised(self.weights) if self.recipe == "blockwise" else self.weights).items():
            # Copies, as the real ones are: a fix that changes them in place must not change the reference.
            yield name, tensor.to(target_device or probe.device, copy=True)


class Engine:
    """ms-swift's GRPOVllmEngine, down to the model that vLLM's worker would load."""

    def __init__(self, folder: str, torch_dtype: torch.dtype, **options: Any) -> None:
        from vllm import EngineArgs
        from vllm.config import set_current_vllm_config
        from vllm.model_executor.model_loader import get_model

        passed_on = {name: options[name] for name in ("load_format", "quantization") if name in options}
        self.vllm_config = EngineArgs(
            folder,
            dtype=torch_dtype,
            skip_tokenizer_init=True,
            enforce_eager=True,
            max_model_len=256,
            max_num_batched_tokens=256,
            max_num_seqs=1,
            block_size=16,
            **{**passed_on, **options["engine_kwargs"]},
        ).create_engine_config()
        self.model_config = self.vllm_config.model_config
        with set_current_vllm_config(self.vllm_config):
            self.inner_model = get_model(vllm_config=self.vllm_config)
        self.engine = self

    def sleep(self, level: int) -> None:
        if level == 2:
            for parameter in self.inner_model.parameters():
                parameter.data.zero_()

    def reset_prefix_cache(self) -> None:
        """There are no caches."""

    reset_mm_cache = reset_encoder_cache = reset_prefix_cache


def trainer(options: list[str], fp8: bool, **changes: Any) -> Any:
    """ms-swift's rollout code with its own parser's reading of `options`, and its engine started."""
    from swift.megatron.trainers.rollout_mixin import MegatronRolloutMixin
    from swift.utils.utils import _patch_get_type_hints
    from transformers import HfArgumentParser

    arguments = import_module("swift.megatron.argument" if is_release_3() else "swift.megatron.arguments")
    if not is_release_3():
        # The parser fails on `Union[str, List[str]]`, unless `typing` has cached it in the other order.
        arguments.MegatronArguments.__annotations__["cp_comm_type"] = str
    with _patch_get_type_hints():
        args = HfArgumentParser(arguments.MegatronRLHFArguments).parse_args(options)
    vars(args).update(
        model_info=SimpleNamespace(model_dir=args.model, quant_method="fp8" if fp8 else None),
        torch_dtype=torch.bfloat16,
        **changes,
    )
    bridge = Bridge(args.fp8_recipe)
    args.megatron_model_meta = SimpleNamespace(bridge_cls=lambda **_: bridge)
    rollout = MegatronRolloutMixin()
    vars(rollout).update(args=args, template=SimpleNamespace(), wrapped_models=[], unwrapped_models=[])
    if not is_release_3():
        # Release 4 takes these from the trainer's class. There are no adapters to merge.
        rollout.bridge = bridge
        rollout.merge_lora_adapters = rollout.unmerge_lora_adapters = lambda: None
    rollout._init_rollout_engine()
    return rollout


def _replace_engine() -> None:
    from vllm import ModelRegistry, distributed
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.models.qwen3_vl import Qwen3VLForConditionalGeneration as Model

    engines: Any = import_module("swift.llm.infer.infer_engine" if is_release_3() else "swift.infer_engine")
    engines.GRPOVllmEngine = Engine
    # Given the class itself, vLLM does not start a second Python to inspect it.
    ModelRegistry.register_model(Model.__name__, Model)
    backend = vllm.platforms.current_platform.dist_backend
    distributed.init_distributed_environment(1, 0, f"file://{tempfile.mkdtemp()}/store", 0, backend)
    with set_current_vllm_config(VllmConfig()):
        distributed.ensure_model_parallel_initialized(1, 1)


if probe.device == "cpu":
    _replace_gpu()
elif torch.cuda.get_device_capability() < (8, 9):
    probe.skip("the report trains in FP8, which needs compute capability 8.9; use device=cpu")
_replace_megatron()
_replace_engine()
