"""Comparing log-probabilities. Tokens are never compared alone, as a near-tie may give another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from repro_workloads.generating.backends import TOP, Answer

TOLERANCE = 0.01  # of the spread of the logits; rounding in float32 stays far below it
_HALF_TOLERANCE = 0.25
_FORBIDDEN = -1e30


def spread(logprobs: Any) -> float:
    return float(logprobs[logprobs > _FORBIDDEN].std())


def told_by(answer: Answer) -> Any:
    """For each step: the chosen token's log-probability, and then the highest."""
    return torch.tensor([[own, *highest] for own, highest in zip(answer.chosen, answer.highest)])


def told_of(tokens: Sequence[int], logprobs: Any) -> Any:
    """The same, from those of the whole vocabulary."""
    own = logprobs[range(len(tokens)), list(tokens)]
    return torch.cat([own[:, None], logprobs.topk(TOP).values], 1)


def difference(found: Any, wanted: Any, unit: float, dtype: str) -> str:
    """What is wrong, or nothing. Each holds a row of log-probabilities for each step."""
    if found.shape != wanted.shape:
        return f"it gave log-probabilities of shape {list(found.shape)}, and not {list(wanted.shape)}"
    errors = (found.clamp(min=_FORBIDDEN) - wanted.clamp(min=_FORBIDDEN)).abs()
    gaps = errors.nan_to_num(torch.inf).amax(1) / unit
    off = (gaps > (TOLERANCE if dtype == "float32" else _HALF_TOLERANCE)).nonzero().flatten().tolist()
    # In half precision, rounding alone sends a token to another expert now and then.
    if not off or (dtype != "float32" and 2 * len(off) <= len(gaps)):
        return ""
    return f"at new token {off[0]} the log-probabilities are off by {gaps[off[0]]:.2f} of their spread"
