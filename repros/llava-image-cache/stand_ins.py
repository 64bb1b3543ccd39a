"""What SGLang 0.1.13 needs in order to run without a GPU. The checkpoint is in checkpoint.py."""

import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import NonCallableMock

import torch
from torch import Tensor, distributed
from torch.overrides import TorchFunctionMode

FREE_BYTES = 16 << 20
"""SGLang sizes its cache by the device's free memory."""


class CudaOnCpu(TorchFunctionMode):
    """SGLang names the device "cuda" throughout."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is Tensor.cuda:
            return args[0]
        if function is torch.bmm:  # few CPUs multiply float16 quickly
            return function(*(each.float() for each in args)).to(args[0].dtype)
        if kwargs and "cuda" in str(kwargs.get("device")):
            kwargs = {**kwargs, "device": "cpu"}
        return function(*args, **(kwargs or {}))


def install() -> None:
    """Call this before SGLang's runtime is imported."""
    _device()
    _vllm_kernels()
    _attention_kernels()


def _device() -> None:
    torch.cuda.device_count = lambda: 1
    torch.cuda.current_device = lambda: 0
    torch.cuda.set_device = lambda index: None
    torch.cuda.get_device_capability = lambda: (8, 0)
    torch.cuda.mem_get_info = lambda index: (FREE_BYTES, FREE_BYTES)
    join = distributed.init_process_group
    distributed.init_process_group = lambda **_: join(
        "gloo", store=distributed.HashStore(), rank=0, world_size=1
    )


def _vllm_kernels() -> None:
    # Empty, so that a call to any other kernel fails instead of doing nothing.
    sys.modules["vllm._C"] = NonCallableMock(spec=[], ops=None, cache_ops=None, cuda_utils=None)
    from vllm.model_executor.layers.activation import SiluAndMul
    from vllm.model_executor.layers.layernorm import RMSNorm
    from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding

    def rotate(layer: Any, *unbatched: Tensor) -> list[Tensor]:
        return [each.squeeze(0) for each in layer._forward(*(each.unsqueeze(0) for each in unbatched))]

    SiluAndMul.forward = SiluAndMul._forward
    RMSNorm.forward = RMSNorm._forward
    RotaryEmbedding.forward = rotate


def _attention_kernels() -> None:
    from sglang.srt.managers.router import model_runner

    # The kernels read this on import. The runner sets it again when it starts.
    model_runner.global_server_args_dict = {}
    from sglang.srt.layers import radix_attention

    def extend(query: Tensor, _keys: Tensor, _values: Tensor, out: Tensor, *rest: Any) -> None:
        keys, values, slots, requests, _, lengths, _, _, new_lengths, *_ = rest
        _attention(query, keys, values, out, slots[requests], lengths.tolist(), new_lengths.tolist())

    def decode(query: Tensor, keys: Tensor, values: Tensor, out: Tensor, *rest: Any) -> None:
        slots, requests, _, lengths, *_ = rest
        _attention(query, keys, values, out, slots[requests], lengths.tolist(), [1] * len(query))

    radix_attention.extend_attention_fwd = extend
    radix_attention.token_attention_fwd = decode


def _attention(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    out: Tensor,
    slots: Tensor,
    lengths: list[int],
    new: list[int],
) -> None:
    """Each request's `new` last tokens attend to its `length` slots of the cache."""
    for asked, result, own, length in zip(query.split(new), out.split(new), slots, lengths, strict=True):
        inputs = (asked, keys[own[:length]], values[own[:length]])
        visible = torch.arange(length) <= torch.arange(length - len(asked), length)[:, None]
        attended = torch.nn.functional.scaled_dot_product_attention(
            *(each.transpose(0, 1).unsqueeze(0).float() for each in inputs), visible, enable_gqa=True
        )
        result.copy_(attended.squeeze(0).transpose(0, 1))
