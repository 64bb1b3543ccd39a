"""Seeded prompts, with a picture or a video for each, and how transformers encodes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy
import torch

from repro_models.loading import Loaded
from repro_models.sample import picture
from repro_workloads.texts import text_of

Batch = dict[str, Any]

_SIZES = ((112, 168), (197, 101), (85, 85), (67, 231))
_FRAMES = (4, 2, 6)


@dataclass(frozen=True, eq=False)
class Prompt:
    text: str
    pictures: tuple[Any, ...] = ()
    videos: tuple[Any, ...] = ()
    """Each an array of frames."""

    def with_other_pixels(self, number: int = 0) -> Prompt:
        """Each number gives others."""
        seeded = enumerate(self.pictures, 1000 * (number + 1))
        pictures = tuple(picture(seed, each.height, each.width) for seed, each in seeded)
        videos = tuple(numpy.roll(255 - each, number) for each in self.videos)
        return replace(self, pictures=pictures, videos=videos)


def takes(loaded: Loaded, kind: str) -> bool:
    has_videos = any(name.startswith("video_token") for name in loaded.model.config.to_dict())
    return kind == "text" or (loaded.processor is not None and (kind == "image" or has_videos))


def prompt_of(tokenizer: Any, params: dict[str, Any], seed: object, row: int) -> Prompt:
    """Rows differ in length, so that a batch is padded, and in the number and sizes of their pictures."""
    text = text_of(tokenizer, max(2, params["prompt_tokens"] * (4 - row % 3) // 4), f"{seed} {row}")
    if params["inputs"] == "text":
        return Prompt(text)
    clips = []
    for at in range(1 + row % params["pictures"]):
        # A model that takes only one video in a row may want all of one length.
        frames = _FRAMES[(row + at) % len(_FRAMES) if params["pictures"] > 1 else 0]
        size = _SIZES[(row + at) % len(_SIZES)]
        clips.append([picture(100 * row + 10 * at + frame, *size) for frame in range(frames)])
    if params["inputs"] == "image":
        return Prompt(text, pictures=tuple(frames[0] for frames in clips))
    return Prompt(text, videos=tuple(map(numpy.stack, clips)))


def written(loaded: Loaded, prompt: Prompt) -> str:
    """With a mark for each picture or video, as the chat template puts it."""
    parts = [{"type": "image"}] * len(prompt.pictures) + [{"type": "video"}] * len(prompt.videos)
    writer = loaded.processor if getattr(loaded.processor, "chat_template", None) else loaded.tokenizer
    if not (parts and writer.chat_template):
        return prompt.text
    turn = {"role": "user", "content": [*parts, {"type": "text", "text": prompt.text}]}
    return str(writer.apply_chat_template([turn], add_generation_prompt=True, tokenize=False))


def encoded(loaded: Loaded, prompts: Sequence[Prompt], **options: Any) -> Batch:
    texts = [written(loaded, each) for each in prompts]
    options |= {"text": list(texts)}
    options |= {"padding": len(prompts) > 1, "return_tensors": "pt"}
    pictures = [list(each.pictures) for each in prompts]
    videos = [video for each in prompts for video in each.videos]
    if not (any(pictures) or videos):
        return placed(loaded.tokenizer(return_token_type_ids=False, **options), loaded.model)
    # Some processors give these only if asked, and one offers them to a model that refuses them.
    if "mm_token_type_ids" in {*loaded.processor.model_input_names} & {
        *signature(loaded.model.forward).parameters
    }:
        options["return_mm_token_type_ids"] = True
    if videos:
        return placed(_with_videos(loaded.processor, videos, options), loaded.model)
    try:
        return placed(loaded.processor(images=pictures, **options), loaded.model)
    except (ValueError, TypeError) as error:  # some processors take only a flat list
        if is_refusal(error):
            raise
        options["text"] = texts  # it may have written into the first list
        flat = [each for row in pictures for each in row]
        return placed(loaded.processor(images=flat, **options), loaded.model)


def is_refusal(error: Exception) -> bool:
    """Whether it says that truncation is at fault."""
    return isinstance(error, ValueError) and "truncat" in str(error).lower()


def with_own_time_steps(batch: Batch) -> Batch:
    """Qwen2.5-VL falls back to the step that its processor gives by default, so a lost one would not show."""
    if "second_per_grid_ts" not in batch:
        return batch
    given = batch["second_per_grid_ts"]
    steps = [2.0 + height % 5 for height in batch["video_grid_thw"][:, 1].tolist()]
    return {**batch, "second_per_grid_ts": given.new_tensor(steps) if torch.is_tensor(given) else steps}


def _with_videos(processor: Any, videos: list[Any], options: dict[str, Any]) -> Any:
    try:
        return processor(videos=videos, **options)
    except ValueError as refusal:  # GLM-4V's samples frames by their times, and assumes none
        if "metadata" not in str(refusal):
            raise
    times = [{"total_num_frames": len(each), "fps": 2, "duration": len(each) / 2} for each in videos]
    return processor(videos=videos, video_metadata=times, **options)


def placed(inputs: Any, model: Any) -> Batch:
    # Pix2Struct's processor makes the text the start of the answer. Its prompt is the picture alone.
    batch = {name: value for name, value in inputs.items() if not name.startswith("decoder_")}
    if "attention_mask" not in signature(model.forward).parameters:
        batch.pop("attention_mask", None)
    for name, value in batch.items():
        if isinstance(value, torch.Tensor):
            batch[name] = value.to(model.device, model.dtype if value.is_floating_point() else value.dtype)
    return batch
