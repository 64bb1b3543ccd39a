"""What every backend is held to: transformers' forward pass, with no cache and none of `generate`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoConfig

from repro_models import Section
from repro_models.loading import Loaded, load
from repro_models.sections import text_section
from repro_workloads.checking import NotPromised
from repro_workloads.generating.inputs import Batch, Prompt, encoded, prompt_of, takes, with_own_time_steps
from repro_workloads.generating.promises import require_inputs

_PREFIX_MODELS = ("paligemma",)  # tokens of type 0 see each other, and those of type 1 are causal
_WINDOWS = ("sliding_window", "sliding_window_size", "attention_window_size", "attention_chunk_size")


@dataclass
class Reference:
    path: str
    loaded: Loaded
    params: dict[str, Any]
    seed: int
    window: int = 0
    """The length to which its sliding windows were cut, if it has any."""
    uncut_config: bytes = b""

    @property
    def model(self) -> Any:
        return self.loaded.model

    @cached_property
    def prompts(self) -> list[Prompt]:
        rows = range(self.params["batch_size"])
        return [prompt_of(self.loaded.tokenizer, self.params, self.seed, row) for row in rows]

    @cached_property
    def vocabulary(self) -> int:
        return int(self.logprobs(encoded(self.loaded, self.prompts[:1]), []).shape[-1])

    @cached_property
    def special(self) -> list[int]:
        """A random model says these too: an end cuts a row short, and an image token needs an image."""
        settings = [self.model.config.to_dict(), self.model.generation_config.to_dict()]
        settings += [each for each in settings[0].values() if isinstance(each, dict)]
        named = [
            each[key] for each in settings for key in each if str(key).endswith(("token_id", "token_index"))
        ]
        ids = [each for value in named for each in (value if isinstance(value, list) else [value])]
        ids += self.loaded.tokenizer.all_special_ids
        return sorted({each for each in ids if each in range(self.vocabulary)})

    @property
    def longest(self) -> int:
        """Room for any prompt with its answer. An engine would reserve it for the model's whole context."""
        prompt = max(encoded(self.loaded, [each])["input_ids"].shape[1] for each in self.prompts)
        return int(prompt + self.params["new_tokens"] + 3 * self.window + 64)

    def batch(self, prompts: Sequence[Prompt]) -> Batch:
        options = {}
        if self.params["truncation"] != "none":
            self.loaded.tokenizer.truncation_side = self.params["truncation"]
            options = {"truncation": True, "max_length": self.params["max_length"]}
        batch = encoded(self.loaded, prompts, **options)
        return with_own_time_steps(batch) if self.params["backend"] == "transformers" else batch

    def row(self, prompt: Prompt, ids: Sequence[int] | None = None) -> Batch:
        """`ids` are the prompt's tokens, for a backend that writes them in a way of its own."""
        if ids is None:
            return self.batch([prompt])
        own = encoded(self.loaded, [prompt])
        row = {name: value for name, value in own.items() if not _is_for_each_token(value, own["input_ids"])}
        row["input_ids"] = own["input_ids"].new_tensor([ids])
        row |= {"attention_mask": torch.ones_like(row["input_ids"])} if "attention_mask" in own else {}
        for name in own.keys() - row.keys():  # such as token types, which are 0 for text
            kinds = dict(zip(own["input_ids"][0].tolist(), own[name][0].tolist()))
            row[name] = own[name].new_tensor([[kinds.get(each, 0) for each in ids]])
        return row

    def logprobs(self, row: Batch, tokens: Sequence[int]) -> Any:
        """Of each token, after the prompt and after each of `tokens`."""
        self.forget()
        config, device = self.model.config, self.model.device
        if config.is_encoder_decoder:
            own = self.model.generation_config
            start = own.bos_token_id if own.decoder_start_token_id is None else own.decoder_start_token_id
            ids = torch.tensor([[start, *tokens]], device=device)
            # Without a mask, T5Gemma takes a start token that also pads for padding.
            inputs = {**row, "decoder_input_ids": ids, "decoder_attention_mask": torch.ones_like(ids)}
        else:
            inputs = {name: _extended(name, value, row["input_ids"], tokens) for name, value in row.items()}
            if config.model_type in _PREFIX_MODELS and "token_type_ids" in inputs:
                inputs["token_type_ids"] = inputs["token_type_ids"].clone()
                inputs["token_type_ids"][:, row["input_ids"].shape[1] :] = 1
        return (
            self.model(**inputs, use_cache=False).logits[0, -len(tokens) - 1 :].float().log_softmax(-1).cpu()
        )

    def forget(self) -> None:
        """The Qwen-VL family keeps the last prompt's positions in the model."""
        for module in self.model.modules():
            if hasattr(module, "rope_deltas"):
                module.rope_deltas = None


def load_reference(path: str, params: dict[str, Any], seed: int, device: str) -> Reference:
    if params["scale"] == "full" and path in CONFIG_MAPPING and not Path(path).exists():
        raise NotPromised(
            f"{path} is a model type, which has no weights: at scale=full give a hub id or a folder"
        )
    # With a short window, the end of a prompt would not see its picture.
    is_cut = params["sliding_window"] and params["scale"] == "tiny" and params["inputs"] == "text"
    uncut = Path(path, "config.json").read_bytes() if is_cut else b""
    window = _cut_windows(path, params) if is_cut else 0
    # On a GPU, TF32 convolutions would round by more than the checks allow.
    torch.backends.cudnn.allow_tf32 = False
    loaded = load(path, getattr(torch, params["dtype"]), params["remote_code"])
    loaded.model.to(device)
    require_inputs(loaded.model, params)
    if not takes(loaded, params["inputs"]):
        raise NotPromised(f"{params['model']} takes no {params['inputs']}")
    return Reference(path, loaded, params, seed, window, uncut)


def _cut_windows(path: str, params: dict[str, Any]) -> int:
    """In this run's own copy. One token too many in a window of 4,096 would be lost in rounding."""
    own = text_section(AutoConfig.from_pretrained(path, trust_remote_code=params["remote_code"]).to_dict())
    if _keeps_its_window(own):
        return 0
    cut = {key: min(own[key], params["sliding_window"]) for key in _WINDOWS if type(own.get(key)) is int}
    cut = {key: length for key, length in cut.items() if length > 0}
    file = Path(path, "config.json")
    config = json.loads(file.read_bytes())
    text_section(config).update(cut)
    file.write_text(json.dumps(config))
    return int(max(cut.values(), default=0))


def _keeps_its_window(config: Section) -> bool:
    has_weights_by_distance = "rel_extent" in config  # Inkling has one for each place in the window
    # Unlimited-OCR's slides over the answer only, which a forward pass cannot tell from the prompt.
    return has_weights_by_distance or "reference_sliding_attention" in (config.get("layer_types") or ())


def _is_for_each_token(value: Any, ids: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.shape[:2] == ids.shape


def _extended(name: str, value: Any, ids: Any, tokens: Sequence[int]) -> Any:
    """An input that has an entry for each token gets one for each new token."""
    if not (tokens and _is_for_each_token(value, ids)):
        return value
    if name == "input_ids":
        return torch.cat([value, value.new_tensor([tokens])], 1)
    last = torch.zeros_like(value[:, -1:]) if name == "mm_token_type_ids" else value[:, -1:]
    return torch.cat([value, *[last] * len(tokens)], 1)
