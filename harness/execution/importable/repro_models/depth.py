"""Fewer layers: one of each kind, or the first N."""

from __future__ import annotations

import re
from typing import Any

from repro_models import Section
from repro_models.sections import counts, first_count, sections, text_section, vision_section

_DEPTH = ("num_hidden_layers", "num_layers", "n_layer", "n_layers", "depth", "num_blocks", "layers")
# Stacks beside the main one, which have no pattern of their own.
_OTHER_STACKS = (
    r"(\w+_)?(en|de)coder_(num_)?layers|num_(global|sparse_\w+)_layers|\w+_num_(hidden|add)_layers"
    r"|num_layers_per_stack|resampler_depth"
)
# The ways in which a config tells its layers apart, beside a list with an entry for each.
_MEMBERS = (
    r"\w+_(indexes|indices|idxs|layer_ids)"
    r"|(moe|mlp_only|cross_attention|index|rope_scaling|full_attn|kda)_layers"
)
_TAPS = r"deepstack_visual_indexes|intermediate_layers_indices"
_FIRST_FEW = (
    r"first_k_dense_replace|num_dense_layers|max_window_layers|moe_layer_start_index|n_dense_first_layers"
)
_LAST_FEW = r"num_kv_shared_layers"
_POSITIONS = r"insert_layer_id|moe_layer_end_index|loop_layer_index_(start|end)"
_PERIODS = (
    r"\w+_layer_(period|interval|step|freq)|\w+_every_n_layers|_?sliding_window_pattern|layer_group_size"
    r"|full_attention_interval|(en|de)coder_sparse_step|cross_attention_frequency"
)
_FEWEST = 2


def keep_each_kind(config: Section, keep_text_depth: bool) -> None:
    text, vision = text_section(config), vision_section(config)
    # Each tap of the vision tower feeds a layer of its own, and each feature comes from one.
    taps = len(vision.get("deepstack_visual_indexes") or ())
    features = _renumber_feature_layers(config)
    for section in sections(config):
        if keep_text_depth and section is text:
            continue
        if depth := _depth(section):
            fewest = max(_FEWEST, taps if section is text else 0, features if section is vision else 0)
            _keep(section, _one_of_each_kind(section, depth, fewest))
        for key in counts(section, _OTHER_STACKS):
            section[key] = min(section[key], _FEWEST)
        if isinstance(section.get("depths"), list):
            section["depths"] = [1] * len(section["depths"])
    # MiniCPM-V names a layer of its tower twice, and the outer name wins.
    for key in counts(config, _POSITIONS):
        config[key] = vision.get(key, config[key])


def _renumber_feature_layers(config: Section) -> int:
    """Move the layers whose output is used to the nearer end of the tower. Returns how many there are."""
    most = 0
    for section in sections(config):
        for key in ("vision_feature_layer", "vision_feature_layers"):
            layers = section.get(key)
            if isinstance(layers, list):
                order = sorted(layers)
                from_end = sum(layer < 0 for layer in layers)
                section[key] = [order.index(layer) - from_end for layer in layers]
                most = max(most, len(layers))
            elif isinstance(layers, int):
                section[key] = max(-_FEWEST, min(layers, _FEWEST))
    return most


def keep_first(config: Section, layers: int) -> None:
    section = text_section(config)
    if depth := _depth(section):
        _keep(section, list(range(min(depth, layers))))
    for key in counts(section, r"(num_)?(en|de)coder_layers"):
        section[key] = min(section[key], layers)


def depth_of(config: Section) -> int:
    text = text_section(config)
    return _depth(text) or first_count(text, ("decoder_layers",))


def _depth(section: Section) -> int:
    return first_count(section, _DEPTH) or len(section.get("layers_block_type") or ())


def _one_of_each_kind(section: Section, depth: int, fewest: int) -> list[int]:
    kinds = [_kind(section, layer, depth) for layer in range(depth)]
    # A period counts from the first layer, so one whole period stays.
    periods = [_needed_of_period(section, key) for key in counts(section, _PERIODS) if section[key] < depth]
    cycle = len(section.get("block_types") or ())
    kept = {*map(kinds.index, kinds), *range(max([cycle, *periods]))}
    for layer in range(depth):
        if len(kept) < fewest:
            kept.add(layer)
    return sorted(kept)


def _needed_of_period(section: Section, key: str) -> int:
    offset = section.get(key.removesuffix("period") + "offset")
    return int(section[key] if offset is None else offset + 1)


def _kind(section: Section, layer: int, depth: int) -> list[Any]:
    kind: list[Any] = []
    for key, value in section.items():
        if _matches(_TAPS, key, value, list):
            kind.append(layer in value and layer + 1)
        elif _matches(_MEMBERS, key, value, list):
            kind.append(layer in value)
        elif key == "kv_source_layers" and value:
            kind.append((value[layer] == layer, value.count(layer) > 1))
        elif _has_entry_for_each(value, depth):
            kind.append(value[layer])
        elif _matches(_FIRST_FEW, key, value, int):
            kind.append(layer < value)
        elif _matches(_LAST_FEW, key, value, int):
            kind.append(layer < depth - value)
        elif _matches(_POSITIONS, key, value, int):
            kind.append(layer <= value)
        elif key == "per_layer_config" and value:
            kind.append({int(index): each for index, each in value.items()}.get(layer))
    return kind


def _keep(section: Section, kept: list[int]) -> None:
    depth = _depth(section)

    def before(layer: int) -> int:
        return sum(each < layer for each in kept)

    for key, value in section.items():
        if key in _DEPTH and value == depth:
            section[key] = len(kept)
        elif _matches(_MEMBERS, key, value, list):
            section[key] = [before(layer) for layer in value if layer in kept]
        elif key == "kv_source_layers" and value:
            section[key] = [before(value[layer] + 1) - 1 for layer in kept]
        elif _has_entry_for_each(value, depth):
            entries = [value[layer] for layer in kept]
            section[key] = "".join(entries) if isinstance(value, str) else entries
        elif _matches(_FIRST_FEW, key, value, int):
            section[key] = before(value)
        elif _matches(_LAST_FEW, key, value, int):
            section[key] = len(kept) - before(depth - value)
        elif _matches(_POSITIONS, key, value, int) and value >= 0:
            section[key] = before(value + 1) - 1
        elif key == "per_layer_config" and value:
            section[key] = {before(int(layer)): each for layer, each in value.items() if int(layer) in kept}
    if "attention_types" in section:  # GPT-Neo's run-length form of `attention_layers`
        section["attention_types"] = [[section["attention_layers"], 1]]


def _matches(pattern: str, key: str, value: Any, of_type: type) -> bool:
    return type(value) is of_type and re.fullmatch(pattern, key) is not None


def _has_entry_for_each(value: Any, depth: int) -> bool:
    is_pattern = isinstance(value, str) and set(value) <= set("ME*-LG")
    return (isinstance(value, list) or is_pattern) and len(value) == depth
