"""Tensors as plain data of a fixed size. It is imported only once the job has imported torch."""

from __future__ import annotations

import hashlib
import math
from array import array
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cache
from itertools import islice
from typing import Any

import torch

_SUMS = 31  # a prime, so that each sum meets every row and column
_CHUNK = _SUMS << 13  # no larger copy is made in double precision
_SHIFTS = 4096
_MAX_TENSORS = 16
_MAX_DEPTH = 4
_MAX_DENSE = 1 << 24
_WEIGHT_VALUES = 8
_MASKS = {"float16": 6e4}
_MASK = 1e8


def sketches(value: Any, is_weights: bool = False) -> list[dict[str, Any]]:
    """Of the tensors and numbers in it. Of other objects, such as a cache, only the name is given."""
    with ExitStack() as unseen:
        # The job's own modes would count or change our operations.
        for name in ("_DisableTorchDispatch", "DisableTorchFunction"):
            if hasattr(torch._C, name):
                unseen.enter_context(getattr(torch._C, name)())
        return [_sketch(name, each, is_weights) for name, each in islice(_leaves("", value), _MAX_TENSORS)]


def _leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor) or type(value) in (int, float):
        yield name, value
    elif depth < _MAX_DEPTH:
        if hasattr(type(value), "__dataclass_fields__") and not isinstance(value, Mapping):
            value = {key: getattr(value, key, None) for key in value.__dataclass_fields__}
        if isinstance(value, Mapping):
            for key, each in value.items():
                yield from _leaves(f"{name}.{key}" if name else str(key), each, depth + 1)
        elif isinstance(value, (list, tuple)):
            for at, each in enumerate(value[:_MAX_TENSORS]):
                yield from _leaves(f"{name}[{at}]", each, depth + 1)
        elif hasattr(value, "__dict__"):
            yield name, None


def _sketch(name: str, value: Any, is_weight: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name, "dtype": "", "shape": []}
    if value is None:
        return found
    try:
        tensor = getattr(value, "_local_tensor", value)  # a DTensor's part on this rank
        tensor = tensor.detach() if isinstance(tensor, torch.Tensor) else torch.tensor(tensor)
        found.update(dtype=str(tensor.dtype).rpartition(".")[2], shape=list(map(int, tensor.shape)))
        flat = _readable(tensor).reshape(-1)
        if is_weight:
            flat = flat[:: len(flat) // _WEIGHT_VALUES + 1]
        found.update(_summed(flat, _MASKS.get(found["dtype"], _MASK)))
    except Exception:  # meta, fake, nested and batched tensors each refuse in a way of their own
        pass
    return found


def _readable(tensor: Any) -> Any:
    if tensor.layout != torch.strided and tensor.numel() <= _MAX_DENSE:
        return tensor.to_dense()
    # Sharding frees a weight's memory and leaves its shape, and to read that would end the process.
    if tensor.is_meta or (tensor.numel() and not tensor.data_ptr()):
        raise ValueError("it has no values")
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    return tensor.dequantize() if tensor.is_quantized else tensor


def _summed(flat: Any, mask: float) -> dict[str, Any]:
    """The difference of two tensors' sums has about the norm of the tensors' own difference."""
    counts = {"nan": 0, "inf": 0, "negative_inf": 0, "masked": 0}
    sums: Any = None
    squares = peak = 0.0
    for number, start in enumerate(range(0, len(flat), _CHUNK)):
        part = flat[start : start + _CHUNK].double()
        largest = float(part.abs().max())
        if flat.is_floating_point() and not largest < mask:
            for key, found in zip(counts, (part != part, part == math.inf, part == -math.inf, part <= -mask)):
                counts[key] += int(found.sum())
            # A masked place counts the same however it is written, and does not drown the other values.
            part = part.masked_fill(part <= -mask, -1).nan_to_num(0, 0).clamp(max=1e100)
            largest = float(part.abs().max())
        squares, peak = squares + float(part.dot(part)), max(peak, largest)
        if len(flat) > _SUMS:
            signed = part * _signs(part.device)[number % _SHIFTS :][: len(part)]
            part = torch.cat([signed, signed.new_zeros(-len(part) % _SUMS)]).view(-1, _SUMS).sum(0)
        sums = part if sums is None else sums + part
    packed = array("d", [0] if sums is None else sums.tolist()).tobytes()
    held = {key: count for key, count in counts.items() if count}
    return {"sums": b64encode(packed).decode(), "norm": math.sqrt(squares), "peak": peak, **held}


@cache
def _signs(device: Any) -> Any:
    """The same in every release of torch, and drawn from none of the job's generators."""
    bits = torch.frombuffer(bytearray(hashlib.shake_128().digest(_CHUNK + _SHIFTS)), dtype=torch.int8)
    return (bits % 2 * 2 - 1).to(device)
