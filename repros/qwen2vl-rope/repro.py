"""verl's dataset truncates a prompt's tokens but not its images (volcengine/verl#856)."""

import re
import traceback
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pandas as pd
import torch
from checks import PIXELS_PER_TOKEN, Judge, Prompt, encode
from transformers import Qwen2VLForConditionalGeneration, Qwen2VLProcessor

import repro_probe as probe
from tiny.images import picture

Loader = import_module("in_agent_loop" if find_spec("verl.experimental") else "in_dataset").Loader

checkpoint = probe.params.get("model.path", "Qwen/Qwen2-VL-7B-Instruct")
# The published limit on pixels. That of a small checkpoint would shrink the report's image.
processor = Qwen2VLProcessor.from_pretrained(checkpoint, max_pixels=16384 * PIXELS_PER_TOKEN**2)
dtype = getattr(torch, probe.params["dtype"])
model = Qwen2VLForConditionalGeneration.from_pretrained(checkpoint, torch_dtype=dtype).to(probe.device, dtype)
loader = Loader(processor, model.config)


def prompt(text: str, sizes: str) -> Prompt:
    """`sizes` gives each image's height and width in tokens, as in 84x60+18x20."""
    images = []
    for number, size in enumerate(filter(None, sizes.split("+"))):
        height, width = (int(tokens) * PIXELS_PER_TOKEN for tokens in size.split("x"))
        if not 512**2 <= height * width <= 2048**2:
            probe.skip(f"verl would resize an image of {size} tokens; give each 335 to 5349 tokens")
        images.append(picture(height, width, probe.seed + number))
    return encode(processor, text, images)


def dataset(prompts: list[Prompt], limit: int, truncation: str) -> Any:
    rows = pd.DataFrame({"prompt": [[{"role": "user", "content": each.text}] for each in prompts]})
    rows["extra_info"] = [{"index": index} for index in range(len(prompts))]
    if has_images := bool(prompts[0].images):
        rows["images"] = [[{"bytes": image.png} for image in each.images] for each in prompts]
    rows.to_parquet("train.parquet")
    return loader.dataset("train.parquet", has_images, limit, truncation)


def check(source: Prompt, limit: int, truncation: str, thorough: bool = False) -> bool:
    """Load the prompt as verl's trainer does, in a batch with one that fits, and judge what comes out."""
    judge = Judge(processor, model, truncation, source, limit)
    prompts = [source, SHORT] if source.images and len(SHORT.ids) <= limit else [source]
    try:
        rows = dataset(prompts, limit, truncation)
        batches = loader.batches(rows, workers=int(thorough))
    except Exception as error:
        # A fix need not cover the other kinds of truncation, but it must not get them silently wrong.
        if truncation != TRUNCATION:
            return True
        if not (judge.may_refuse() and is_refusal(error)):
            raise
        batches = []
    batch = batches[0] if batches and batches[0]["index"][0] == 0 else None
    is_right = judge.check(batch, thorough)
    if source is reported and batch is not None and (is_right or len(source.ids) <= limit):
        timed.append(rows)
    return is_right


def is_refusal(error: Exception) -> bool:
    """verl chose to raise, as opposed to failing somewhere in torch."""
    place, code, *_ = "".join(traceback.format_exception(error)).rpartition('  File "')[2].splitlines()
    return "verl" in place.split("/") and re.search(r"\b(raise|assert)\b", code) is not None


TRUNCATION, LIMIT, SIZES = (probe.params[name] for name in ("truncation", "max_prompt_length", "images"))
SHORT = prompt("<image>?", "20x17")
timed: list[Any] = []  # that of the report's prompt, unless it was refused or cut wrongly

reported = prompt("<image>" * len(SIZES.split("+")) + " What differs between these?", SIZES)
if check(reported, LIMIT, TRUNCATION, thorough=True) and len(reported.ids) > LIMIT:
    # One cut proves little. These images take as many tokens each, so only their pixels tell them apart.
    other = prompt("First <image> then <image><image> and so what changed?", "19x20+19x20+20x19")
    for limit in Judge(processor, model, TRUNCATION, other, LIMIT).awkward_limits():
        check(other, limit, TRUNCATION)
    for truncation in sorted({"left", "right", "error"} - {TRUNCATION}):
        check(other, len(other.ids) // 2, truncation)

text_only = prompt("A prompt without images.", "")
for spare in (-4, 4):
    check(text_only, len(text_only.ids) + spare, TRUNCATION)

if timed:
    probe.measure("samples/s", lambda: len([loader.first_sample(timed[0])]))
