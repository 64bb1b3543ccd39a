"""The special tokens of a default processor. Only its code knows them, so this reads and tries that."""

from __future__ import annotations

import inspect
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from repro_models import Section, special_cases
from repro_models.processor import default_processor, processor_class
from repro_models.sample import encode, picture
from repro_models.tokenizer import SpecialTokens, chat_template, special_tokens, write_tokenizer
from repro_models.vocabulary import special_ids

_PUBLISHED = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
# GLM-4V's processor tells a video from a picture by these.
_VIDEO_FRAME = {"video_start": "<|begin_of_video|>", "video_end": "<|end_of_video|>"}


def vision_tokens(config: Section) -> SpecialTokens:
    roles = special_ids(config)
    wanted = _mentioned_by(processor_class(config["model_type"]))
    with tempfile.TemporaryDirectory() as scratch:
        trial = special_tokens({}, wanted)
        write_tokenizer(Path(scratch), trial, size=0)
        processor = default_processor(config, Path(scratch), chat_template(trial))
    spelt = {name.lower(): str(each) for name, each in vars(processor).items() if _is_token(name, each)}
    usual = spelt.get("image_token") or spelt.get("img_pad_token", "<image>" if "image" in roles else "")
    image = special_cases.IMAGE_IN_PROMPT.get(config["model_type"], usual)
    expanded = _special_in(processor, image)

    for role in roles:
        if f"{role}_token" in spelt:
            wanted.names.setdefault(f"{role}_token", spelt[f"{role}_token"])
    for role, token in _VIDEO_FRAME.items():
        if role in roles and token in wanted.others:
            wanted.names.setdefault(f"{role}_token", token)
    [(commonest, count)] = expanded.most_common(1) or [(image, 0)]
    # The token that a processor repeats for an image is where the model puts the image's features.
    feature = commonest if count > 3 else usual
    roles = _with_feature_token(roles, wanted, feature)
    wanted.others += [*spelt.values(), *expanded, *filter(None, [feature])]

    tokens = special_tokens(roles, wanted)
    if config["model_type"] in special_cases.IMAGE_IN_PROMPT:
        tokens.image = image
    else:
        repeats = special_cases.IMAGE_REPEATS.get(config["model_type"], 1) if count <= 1 else 1
        tokens.image = _framed(image * repeats, "image", roles, tokens, expanded)
    tokens.video = _framed(spelt.get("video_token", ""), "video", roles, tokens, expanded)
    tokens.names.pop("feature_token", None)
    tokens.feature = feature
    # An engine hands the processor a tokenizer of the class that is named. This one reads bytes as ours does.
    if "Qwen2TokenizerFast" in (getattr(type(processor), "tokenizer_class", None) or ()):
        tokens.tokenizer_class = "Qwen2TokenizerFast"
    return tokens


def _mentioned_by(chosen: Any) -> SpecialTokens:
    modules = [each.__module__ for each in chosen.__mro__ if ".models." in each.__module__]
    code = "".join(inspect.getsource(sys.modules[module]) for module in modules)
    read = set(re.findall(r"tokenizer\.(\w+_token)(?:_id)?\b", code))
    # Where the processor has a spelling to fall back on, that is the published one.
    optional = set(
        re.findall(
            r"""(?:has|get)attr\(\s*(?:self\.)?tokenizer,\s*["'](\w+_token)(?:["'](?!, None)|_id)""", code
        )
    )
    read |= set(re.findall(r"""getattr\(tokenizer, ["'](\w+_token)["'], None""", code))
    names = {
        name: _PUBLISHED.get(name, f"<{name.removesuffix('_token')}>")
        for name in sorted(read - optional)
        if not name.startswith(("add_", "convert_", "bos_", "eos_", "pad_"))
    }
    return SpecialTokens(others=re.findall(r"<[|/]?\w[\w▁:]*\|?>|[\[|][A-Z_]{3,}[\]|]", code), names=names)


def _is_token(name: str, value: Any) -> bool:
    return (
        name.lower().endswith("_token") and type(value).__name__ in ("str", "AddedToken") and bool(str(value))
    )


def _special_in(processor: Any, image: str) -> Counter[str]:
    """The special tokens that an image becomes."""
    ids = encode(processor, [f"{image}a"], [picture(0)]).get("input_ids")
    special = processor.tokenizer.added_tokens_decoder
    return Counter(str(special[each]) for each in ([] if ids is None else ids[0].tolist()) if each in special)


def _with_feature_token(
    roles: dict[str, list[int]], wanted: SpecialTokens, feature: str
) -> dict[str, list[int]]:
    role = "image_patch" if "image_patch" in roles else "image"
    named = [each for each in roles if wanted.names.get(f"{each}_token") == feature]
    if role not in roles or not feature or named:
        return roles
    wanted.names["feature_token"] = feature
    return {"feature": roles[role], **{each: ids for each, ids in roles.items() if ids != roles[role]}}


def _framed(
    token: str, medium: str, roles: dict[str, list[int]], tokens: SpecialTokens, expanded: Counter[str]
) -> str:
    """Between the config's start and end tokens, unless the processor adds its own."""
    at = {token_id: each for each, token_id in tokens.ids.items()}
    for frame in (medium, "vision"):
        if token and f"{frame}_start" in roles and len(expanded) <= 1:
            start, end = (
                at[roles[role][0]] if role in roles else "" for role in (f"{frame}_start", f"{frame}_end")
            )
            return start + token + end
    return token
