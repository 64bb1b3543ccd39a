"""SGLang has plain torch code for a CPU, but imports GPU kernels beside it. No arithmetic here is ours."""

import os
import sys
from typing import Any

from repro_engines import limits
from repro_observer.hooks import wrap
from repro_observer.imports import after

# SGLang has a scalar_type of its own, for when that one cannot be imported.
_KERNELS = r"sgl_kernel\b(?!\.scalar_type)"
_FROM_VLLM = r"vllm(\._custom_ops|\.model_executor(\.layers(\.activation|\.layernorm)?)?)?$"
_RUNNER = "sglang.srt.model_executor.model_runner"
_ARGUMENTS = {
    "device": "cpu",
    "attention_backend": "torch_native",
    "mm_attention_backend": "sdpa",
    "sampling_backend": "pytorch",
    **dict.fromkeys(["prefill_attention_backend", "decode_attention_backend"]),
    **dict.fromkeys(["disable_cuda_graph", "disable_overlap_schedule", "disable_custom_all_reduce"], True),
    "enable_torch_compile": False,
}


def install() -> None:
    os.environ["SGLANG_USE_CPU_ENGINE"] = "1"
    limits.install(f"{_KERNELS}|{_FROM_VLLM}")
    for name in ("activation", "layernorm"):
        after(f"vllm.model_executor.layers.{name}", _hand_back)
    for name in ("linear", "parameter"):  # on a CPU they would pad a weight that is too short with zeros
        limits.replace(f"sglang.srt.layers.{name}:_is_cpu", False)
    # It would also pad heads that the ranks cannot share, where a GPU fails.
    limits.replace(f"{_RUNNER}:adjust_config_with_unaligned_cpu_tp", lambda config, *_: config)
    for owner in (f"{_RUNNER}:ModelRunner.", "sglang.srt.utils.numa_utils:"):
        limits.replace(f"{owner}init_threads_binding", lambda *_, **__: None)  # it wants a NUMA node each
    after("sglang.srt.server_args", lambda module: _choose_arguments(module.ServerArgs))
    after("sglang.srt.distributed.parallel_state", lambda module: _use_gloo(module.GroupCoordinator))
    after("transformers.image_processing_utils_fast", _process_pictures_here)
    attention = "sglang.srt.layers.attention.torch_native_backend:TorchNativeAttnBackend"
    limits.guard(f"{attention}.forward_extend", _would_be_ignored, "a window or a logit cap")


def _hand_back(layers: Any) -> None:
    """Without AMX, SGLang swaps these layers for vLLM's. It gets its own again."""
    own = sys.modules[layers.__name__.replace("vllm.model_executor", "sglang.srt")]
    vars(layers).update({name: each for name, each in vars(own).items() if isinstance(each, type)})


def _choose_arguments(arguments: Any) -> None:
    def choose(complete: Any, self: Any) -> None:
        if self.speculative_algorithm or self.kv_cache_dtype != "auto":
            limits.refuse("speculative decoding or a quantised KV cache")
        for name, value in {**_ARGUMENTS, "max_total_tokens": self.max_total_tokens or 16384}.items():
            if getattr(self, name, value) != value:  # newer releases come here again, with these sealed
                setattr(self, name, value)
        complete(self)

    wrap(arguments, "resolve_once" if hasattr(arguments, "resolve_once") else "__post_init__", choose)


def _use_gloo(group: Any) -> None:
    wrap(group, "__init__", lambda start, *given, **named: start(*given, **{**named, "use_pynccl": False}))


def _process_pictures_here(module: Any) -> None:
    """SGLang asks for CUDA, whatever its own device is."""
    processor = vars(module).get("BaseImageProcessorFast")
    wrap(processor, "preprocess", lambda run, *given, **named: run(*given, **{**named, "device": None}))


def _would_be_ignored(backend: Any, q: Any, k: Any, v: Any, layer: Any, *_: Any) -> bool:
    has_window = (layer.sliding_window_size or -1) > 0
    return bool(layer.logit_cap) or (has_window and not hasattr(backend, "_make_sliding_window_mask"))
