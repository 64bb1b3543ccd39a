"""What an architecture does not promise.

Each rule reads the architecture, never how it fared: a fault that made a check skip would pass for a fix.
"""

from __future__ import annotations

import math
from inspect import signature
from typing import Any

from transformers import GenerationMixin

from repro_workloads.checking import NotPromised

# By model type, what no signature or config tells.
_NEEDS_A_PICTURE = {
    "idefics": "its cross-attention has nothing else to attend to",
    "kosmos-2": "its forward pass refuses text alone",
    "paligemma": "only its processor marks the prefix, and that refuses text alone",
    "pix2struct": "its encoder reads only pictures",
    "pp_formulanet": "its encoder reads only pictures",
}
_NEEDS_MORE = {
    "blip": "a prompt between two marks, as its `generate` replaces the first token and drops the last",
    "gemma4_unified_assistant": "the cache of the model that it drafts for",
    "instructblipvideo": "a video without a mark in its prompt",
    "voxtral_realtime": "audio",
}
_NOT_CAUSAL = {
    "cpmant": "its forward pass lets every token see the later ones",
    "xlm": "it predicts a mask token that `generate` appends",
    "xlnet": "it predicts a dummy token that `generate` appends",
}
_IGNORES_ITS_MASK = {"reformer": "its `generate` drops the mask", "rwkv": "it warns that its mask is unused"}
_REFUSES_BEAMS = {
    "molmo3": ("image", "video"),  # its grounding keeps a state for each row
    "rwkv": ("text",),  # its cache cannot be reordered
    "xlstm": ("text",),  # likewise
}

_ABSOLUTE_POSITIONS = ("embed_positions", "position_embeddings", "wpe")
_TOWERS = ("audio", "vision", "visual")


def require_inputs(model: Any, params: dict[str, Any]) -> None:
    name, model_type = params["model"], model.config.model_type
    if not isinstance(model, GenerationMixin):
        raise NotPromised(f"{name} does not generate one token after another")
    if model_type in _NEEDS_MORE:
        raise NotPromised(f"{name} needs {_NEEDS_MORE[model_type]}")
    pixels = signature(model.forward).parameters.get("pixel_values")
    if params["inputs"] == "text" and (
        model_type in _NEEDS_A_PICTURE or (pixels and pixels.default is pixels.empty)
    ):
        raise NotPromised(f"{name} needs a picture: give inputs=image")
    if params["num_beams"] > 1 and params["inputs"] in _REFUSES_BEAMS.get(model_type, ()):
        raise NotPromised(f"{name} refuses beams with inputs={params['inputs']}")
    positions = getattr(model.config, "max_position_embeddings", None) or math.inf
    if _has_absolute_positions(model) and params["prompt_tokens"] + params["new_tokens"] > positions:
        raise NotPromised(f"{name} has only {positions} positions: lower prompt_tokens or new_tokens")


def require_decoder(model: Any, params: dict[str, Any]) -> None:
    if params["dtype"] != "float32" and params["scale"] != "tiny":
        raise NotPromised("rounding in half precision cannot be told from a fault")
    if model.config.model_type in _NOT_CAUSAL:
        raise NotPromised(_NOT_CAUSAL[model.config.model_type])


def why_not_padded(model: Any) -> str:
    """Nothing, if padding must not change a row."""
    takes = signature(model.forward).parameters
    if "attention_mask" not in takes:
        return "it takes no mask"
    if _has_absolute_positions(model) and "position_ids" not in takes and not model.config.is_encoder_decoder:
        return "it counts its absolute positions from the padding"
    return _IGNORES_ITS_MASK.get(model.config.model_type, "")


def _has_absolute_positions(model: Any) -> bool:
    return any(
        name.endswith(_ABSOLUTE_POSITIONS) and not any(tower in name for tower in _TOWERS)
        for name, _ in model.named_modules()
    )
