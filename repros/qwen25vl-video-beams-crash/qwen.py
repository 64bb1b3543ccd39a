"""Rows of a small vocabulary and random pixels, and the checks."""

import inspect
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from repro_workloads.generating.searching import plain_search

import repro_probe as probe

Tokens = list[int]
Row = tuple[Tokens, dict[str, torch.Tensor]]
"""A prompt, and the model's inputs for its images or videos."""

Grid = tuple[int, int, int]
"""Frames, height and width, in patches. A token covers 2×2 patches of one frame."""

START, END, IMAGE, VIDEO = MARKERS = range(44, 48)
MARKER_IDS = {
    "vision_start_token_id": START,
    "vision_end_token_id": END,
    "image_token_id": IMAGE,
    "video_token_id": VIDEO,
}
TEXT = {
    "vocab_size": 48,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "rope_theta": 100.0,
    "bos_token_id": 1,
    "eos_token_id": None,
    "pad_token_id": 0,
}
VISION = {"depth": 1, "num_heads": 1, "patch_size": 2, "temporal_patch_size": 2}
NEW_TOKENS = 4

_VALUES_PER_PATCH = 3 * 2 * 2 * 2
_PROMPT_LENGTH = 40
_generator = torch.Generator().manual_seed(probe.seed)


def pixels(grids: Sequence[Grid]) -> torch.Tensor:
    """One flat list of patches, as the processor lays them out."""
    return torch.randn(sum(map(math.prod, grids)), _VALUES_PER_PATCH, generator=_generator)


def placeholder(token: int, grid: Grid) -> Tokens:
    return [START, *[token] * (math.prod(grid) // 4), END]


def prompt(placeholders: Sequence[Tokens]) -> Tokens:
    """Text fills every prompt to one length, so that padding plays no part."""
    tokens = [token for each in placeholders for token in each]
    return tokens + torch.randint(2, START, (_PROMPT_LENGTH - len(tokens),), generator=_generator).tolist()


def batch(model: torch.nn.Module, rows: Sequence[Row]) -> dict[str, Any]:
    ids = torch.tensor([tokens for tokens, _ in rows])
    inputs = {name: torch.cat([visual[name] for _, visual in rows]) for name in rows[0][1]}
    inputs |= {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    if "mm_token_type_ids" in inspect.signature(model.forward).parameters:
        inputs["mm_token_type_ids"] = (ids == IMAGE) + 2 * (ids == VIDEO)
    return {name: value.to(probe.device) for name, value in inputs.items()}


def generate(model: torch.nn.Module, inputs: dict[str, Any], beams: int) -> Any:
    _forget_positions(model)
    return model.generate(
        **inputs,
        num_beams=beams,
        num_return_sequences=beams,
        do_sample=False,
        max_new_tokens=NEW_TOKENS,
        suppress_tokens=list(MARKERS),  # random weights would emit them
        output_logits=True,
        return_dict_in_generate=True,
    )


def check(model: torch.nn.Module, rows: Sequence[Row], beams: int, output: Any) -> None:
    """Compare `generate`'s output for a batch with plain forward passes over each row alone."""
    first_logits = output.logits[0].chunk(len(rows))
    answers = output.sequences[:, _PROMPT_LENGTH:].chunk(len(rows))
    for row, logits, got in zip(rows, first_logits, answers, strict=True):
        gap = (logits - _next_logits(model, row, [])).abs().max().item()
        probe.check("every beam sees its own row's input", gap < 1e-3, f"logits differ by {gap:.2g}")
        wanted = [
            each for _, each in plain_search(partial(_next_logprobs, model, row), beams, NEW_TOKENS).beams
        ]
        probe.check(
            "answers match a plain beam search", got.tolist() == wanted, f"{got.tolist()} != {wanted}"
        )


def _next_logits(model: torch.nn.Module, row: Row, answer: Tokens) -> torch.Tensor:
    tokens, visual = row
    _forget_positions(model)
    return model(**batch(model, [(tokens + answer, visual)]), use_cache=False).logits[0, -1]


def _next_logprobs(model: torch.nn.Module, row: Row, answer: Tokens) -> torch.Tensor:
    logprobs = _next_logits(model, row, answer).log_softmax(-1)
    logprobs[list(MARKERS)] = -torch.inf
    return logprobs


def _forget_positions(model: torch.nn.Module) -> None:
    """These models keep the last prompt's position offsets, and some releases reuse them."""
    for module in (model, model.model):
        if hasattr(module, "rope_deltas"):
            module.rope_deltas = None
