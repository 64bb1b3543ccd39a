"""vLLM's CUDA wheel holds all of its CPU back end but the compiled kernels. These are the kernels."""

import os
import sys
from typing import Any

from repro_engines import limits
from repro_observer.imports import after


def install() -> None:
    os.environ["VLLM_CPU_OMP_THREADS_BIND"] = "0|" * 63 + "0"  # enough for any rank; no kernel binds them
    idle = dict.fromkeys(["init_cpu_threads_env", "init_cpu_memory_env"], lambda *_: None)
    limits.install("intel_extension_for_pytorch", **idle, compute_slot_mapping_kernel_impl=_map_slots)
    after("vllm.platforms", _choose_cpu)
    after("vllm.platforms.cpu", lambda module: _adapt(module.CpuPlatform))
    dispatch = "vllm.model_executor.custom_op:CustomOp.dispatch_forward"
    limits.replace(dispatch, lambda layer, *_, **__: layer.forward_native)
    kernels = {"cpu_attn_reshape_and_cache": _write, "cpu_attention_with_kv_cache": _attend}
    for name in ("vllm._custom_ops", "vllm._cpu_ops"):
        after(name, lambda ops: vars(ops).update(kernels, cpu_attn_get_scheduler_metadata=lambda **_: None))
    never = property(lambda _: False, lambda *_: None)  # that prefill does not read the cache
    limits.replace("vllm.v1.attention.backends.cpu_attn:CPUAttentionMetadataBuilder.use_sdpa_prefill", never)
    # Up to 0.11.0, vLLM asks Intel's extension for the same kernels, and tells it of no window.
    after("intel_extension_for_pytorch.llm.modules", _supply_as_ipex)
    for name in ("vllm.attention.backends.torch_sdpa", "vllm.v1.attention.backends.cpu_attn"):
        limits.guard(f"{name}:TorchSDPABackendImpl.forward", lambda own, *_: own.need_mask, "a masked layer")
    limits.guard(
        "vllm.engine.arg_utils:EngineArgs._is_v1_supported_oracle", _lacks_window, "a sliding window"
    )


def _lacks_window(_: Any, model: Any) -> bool:
    """It would fall back to an older engine, and fail there."""
    return sys.modules["vllm"].__version_tuple__[:3] <= (0, 11, 0) and bool(model.get_sliding_window())


def _choose_cpu(platforms: Any) -> None:
    platforms.resolve_current_platform_cls_qualname = lambda: "vllm.platforms.cpu.CpuPlatform"
    if "current_platform" in vars(platforms):  # up to 0.6 it has chosen already
        platforms.current_platform = __import__("vllm.platforms.cpu", fromlist=["_"]).CpuPlatform()


def _adapt(platform: Any) -> None:
    def configure(config: Any) -> None:
        if model := config.model_config:
            is_quantised = model.quantization or config.cache_config.cache_dtype != "auto"
            if is_quantised or config.speculative_config or getattr(model, "use_mla", False):
                limits.refuse("quantisation, speculative decoding or latent attention")
            model.enforce_eager = True
            # Room for one sequence of the greatest length, in whole GiB, and not a share of all memory.
            width = model.get_total_num_kv_heads() * model.get_head_size() * model.dtype.itemsize
            longest = 2 * width * model.get_num_layers(config.parallel_config) * model.max_model_len
            os.environ["VLLM_CPU_KVCACHE_SPACE"] = str(int(1.01 * longest / 2**30) + 1)
        if compilation := getattr(config, "compilation_config", None):
            setattr(compilation, "mode" if hasattr(compilation, "mode") else "level", 0)
        update(config)

    update: Any = getattr(platform, "check_and_update_config", None)
    platform.check_and_update_config = staticmethod(configure)
    # On a CPU that it does not know, vLLM keeps to plain torch.
    platform.get_cpu_architecture = staticmethod(lambda: sys.modules["vllm.platforms"].CpuArchEnum.OTHER)
    platform.is_sleep_mode_available = limits.Absent("sleep mode")


def _supply_as_ipex(module: Any) -> None:
    ipex = module.PagedAttention = module  # whatever else it is asked for is absent
    ipex.reshape_and_cache = _write
    ipex.flash_attn_varlen_func = lambda out, q, k, v, starts, kv_starts, *rest: _attend(
        q, k, v, out, starts, kv_starts.diff(), block_table=rest[4], scale=rest[2]
    )
    ipex.single_query_cached_kv_attention = lambda out, q, k, v, _, scale, table, lengths, *__: _attend(
        q, k, v, out, range(len(q) + 1), lengths, table, scale
    )


def _map_slots(starts: Any, positions: Any, table: Any, slots: Any, size: int) -> None:
    for start, end, blocks in zip(starts, starts[1:], table):
        slots[start:end] = blocks[positions[start:end] // size] * size + positions[start:end] % size


def _write(key: Any, value: Any, key_cache: Any, value_cache: Any, slots: Any, *_: Any, **__: Any) -> None:
    for new, cache in ((key, key_cache), (value, value_cache)):
        cache[slots // cache.shape[2], :, slots % cache.shape[2]] = new[: len(slots)]


def _attend(
    query: Any, key_cache: Any, value_cache: Any, output: Any, query_start_loc: Any, seq_lens: Any,
    block_table: Any, scale: float, causal: bool = True, sliding_window: Any = -1, **extra: Any,
) -> None:  # fmt: skip
    torch = sys.modules["torch"]

    if any(extra.get(name) is not None for name in ("alibi_slopes", "s_aux", "dynamic_causal")):
        limits.refuse("attention with ALiBi, sinks or a mask for each request")
    reach = sliding_window - 1 if isinstance(sliding_window, int) else sliding_window[0]
    for start, end, length, blocks in zip(query_start_loc, query_start_loc[1:], seq_lens, block_table):
        at, size = torch.arange(int(length)), key_cache.shape[2]
        keys, values = (cache[blocks[at // size], :, at % size].float() for cache in (key_cache, value_cache))
        groups = query[start:end].float().unflatten(1, (keys.shape[1], -1))
        scores = torch.einsum("qhgd,khd->hgqk", groups, keys) * scale
        scores = (scores / cap).tanh() * cap if (cap := extra.get("softcap")) else scores
        behind = at[len(at) - len(groups) :, None] - at
        hidden = (behind < 0) & causal | (behind.abs() > reach) & (reach >= 0)
        weights = scores.masked_fill(hidden, -torch.inf).softmax(-1)
        output[start:end] = torch.einsum("hgqk,khd->qhgd", weights, values).flatten(1, 2)
