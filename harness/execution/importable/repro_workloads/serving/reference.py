"""Holding a server's text to the checkpoint that it serves, run by the side's own transformers on a CPU."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import repro_probe as probe
from repro_observer import events, models
from repro_workloads.checking import NotPromised

_MOST_BYTES = 2e9
_LIKELIEST = 5  # rounding and a server's own penalties reorder the first few
_UNSENT = re.compile("\ufffd|</?think>")  # part of a character, and what a reasoning parser takes out


def load_reference(reference: str, served: str) -> Any:
    """Without one that was asked for by name, the run cannot tell."""
    if reference == "none":
        raise NotPromised("reference=none")
    if reference == "auto":
        return _loaded(served.partition("@")[0], _MOST_BYTES)
    try:
        return _loaded(reference, math.inf)
    except NotPromised as reason:
        probe.skip(f"reference={reference}: {reason}")


def departure(loaded: Any, prompt: str, is_chat: bool, text: str, tokens: int) -> str:
    """Where the text takes a token that is not among the likeliest, or nothing.

    A text may not encode to the tokens that gave it, so `generate` is led along it, token by token.
    """
    import torch

    tokenizer, wanted = loaded.tokenizer, _plain(text)
    said: list[int] = []
    faults: list[str] = []

    def text_with(*more: int) -> str:
        ids = [*said, *more]
        return _plain(tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def lead(_: Any, scores: Any) -> Any:
        so_far, likeliest = text_with(), scores[0].topk(_LIKELIEST).indices.tolist()
        # A token without text fits anywhere, so it must be the likeliest, unless the text is at its end.
        fitting = (
            each
            for each in likeliest
            if wanted.startswith(longer := text_with(each))
            and (longer != so_far or each == likeliest[0] or so_far == wanted)
        )
        if (token := next(fitting, None)) is None:
            sent, own = wanted[len(so_far) :][:20], text_with(token := likeliest[0])[len(so_far) :]
            faults.append(f"after {so_far[-40:]!r} it sent {sent!r}, where {own!r} is likeliest")
        said.append(token)
        return torch.nn.functional.one_hot(torch.tensor([token]), scores.shape[1]).float()

    ids = torch.tensor([_encoded(tokenizer, prompt, is_chat)])
    options = {"max_new_tokens": tokens, "do_sample": False, "num_beams": 1, "logits_processor": [lead]}
    loaded.model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), **options)
    return faults[0] if faults else ""


def _loaded(name: str, most_bytes: float) -> Any:
    """Nothing is downloaded: the server has fetched what it serves."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise NotPromised("this side lacks torch or transformers")
    folder = _folder_of(name)
    size = sum(each.stat().st_size for each in folder.iterdir())
    if size > most_bytes:
        raise NotPromised(f"it has {size / 1e9:.0f} GB; to load it all the same, give reference={name}")
    try:
        from repro_models.loading import load

        return load(folder)
    except Exception as error:  # a server may know more architectures and formats
        raise NotPromised(f"transformers cannot load {name}: {error!r}") from None


def _folder_of(name: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if source := events.job["shrunk"].get(name):
        return Path(models.path_of(source))
    if Path(name, "config.json").is_file():
        return Path(name)
    is_id = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
    if is_id and isinstance(config := try_to_load_from_cache(name, "config.json"), str):
        return Path(config).parent
    raise NotPromised(f"no checkpoint here is named {name}; give its folder or id as reference=")


def _encoded(tokenizer: Any, prompt: str, is_chat: bool) -> Sequence[int]:
    if is_chat:
        if not tokenizer.chat_template:
            raise NotPromised("the server has a chat template that its checkpoint lacks")
        chat = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    return list(tokenizer(prompt, add_special_tokens=not is_chat)["input_ids"])


def _plain(text: str) -> str:
    return _UNSENT.sub("", text).lstrip()
