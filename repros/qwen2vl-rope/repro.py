"""verl's dataset truncates a prompt's tokens but not its images (volcengine/verl#856)."""

import traceback

import pandas as pd
import torch
from checks import Judge, Prompt
from torchdata.stateful_dataloader import StatefulDataLoader
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

import repro_probe as probe
from tiny import qwen2_vl
from tiny.images import picture, png_bytes

TRUNCATION = probe.params["truncation"]
LIMIT = probe.params["max_prompt_length"]

processor = qwen2_vl.processor()
model = qwen2_vl.model(processor.tokenizer, probe.seed)
judge = Judge(processor, model.to(probe.device, getattr(torch, probe.params["dtype"])), TRUNCATION)


def prompt(text: str, sizes: str) -> Prompt:
    """`sizes` gives each image's height and width in tokens, as in 84x60+18x20."""
    images = []
    for number, size in enumerate(sizes.split("+")):
        height, width = (int(tokens) * qwen2_vl.PIXELS_PER_TOKEN for tokens in size.split("x"))
        if not 512**2 <= height * width <= 2048**2:
            probe.skip(f"verl would resize an image of {size} tokens; give each 335 to 5349 tokens")
        images.append(picture(height, width, probe.seed + number))
    return judge.prompt(text, images)


def dataset(source: Prompt, limit: int) -> RLHFDataset:
    row = {
        "prompt": [{"role": "user", "content": source.text}],
        "images": [{"bytes": png_bytes(image)} for image in source.images],
    }
    pd.DataFrame([row]).to_parquet("train.parquet")
    return RLHFDataset(
        "train.parquet", processor.tokenizer, processor, max_prompt_length=limit, truncation=TRUNCATION
    )


def check(source: Prompt, limit: int, workers: int) -> bool:
    """Load the prompt as verl's trainer does, and judge what comes out."""
    try:
        batches = list(StatefulDataLoader(dataset(source, limit), num_workers=workers, collate_fn=collate_fn))
    except Exception as error:
        if not (judge.may_refuse(source, limit) and is_refusal(error)):
            raise
        batches = []
    return judge.check(source, limit, batches[0] if batches else None)


def is_refusal(error: Exception) -> bool:
    """verl chose to raise, as opposed to failing somewhere in torch."""
    innermost = "".join(traceback.format_exception(error)).rpartition('  File "')[2].splitlines()
    return "/verl/" in innermost[0] and innermost[1].strip().startswith(("raise ", "assert "))


sizes = probe.params["images"]
reported = prompt("<image>" * len(sizes.split("+")) + " What differs between these?", sizes)
if check(reported, LIMIT, workers=1) and len(reported.ids) > LIMIT:
    # One cut proves little. Two of these images are the same size, so only their pixels tell them apart.
    other = prompt("First <image> then <image><image> and so what changed?", "18x20+18x20+20x17")
    for limit in judge.awkward_limits(other):
        check(other, limit, workers=0)

rows = dataset(reported, LIMIT)
if len(reported.ids) <= LIMIT and len(rows):
    probe.measure("samples/s", lambda: len([rows[0]]))
