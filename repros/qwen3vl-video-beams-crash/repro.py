"""Qwen3-VL's beam search takes each frame for a video (QwenLM/Qwen3-VL#1769)."""

import torch
from transformers import Qwen3VLConfig, Qwen3VLForConditionalGeneration

import repro_probe as probe
from tiny import qwen_beams as qwen
from tiny.weights import seeded

BEAMS = probe.params["num_beams"]
FIRST_TIMESTAMP = 10

config = Qwen3VLConfig(
    **qwen.MARKER_IDS,
    text_config={
        **qwen.TEXT,
        "head_dim": 16,
        "rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2], "mrope_interleaved": True},
    },
    vision_config={
        **qwen.VISION,
        "hidden_size": 16,
        "intermediate_size": 32,
        "out_hidden_size": 32,
        "num_position_embeddings": 9,
        "deepstack_visual_indexes": [0],
    },
)
model = seeded(Qwen3VLForConditionalGeneration(config), probe.seed).to(probe.device)


def row(*grids: qwen.Grid) -> qwen.Row:
    """As the processor does, give each frame a timestamp and markers of its own."""
    frames = [
        [FIRST_TIMESTAMP + frame, *qwen.placeholder(qwen.VIDEO, (1, height, width))]
        for count, height, width in grids
        for frame in range(count)
    ]
    visual = {"pixel_values_videos": qwen.pixels(grids), "video_grid_thw": torch.tensor(grids)}
    return qwen.prompt(frames), visual


one_video, two_videos = row((2, 4, 4)), row((3, 2, 4), (2, 6, 4))
for rows in ([one_video], [one_video, two_videos]):
    inputs = qwen.batch(model, rows)
    qwen.check(model, rows, BEAMS, qwen.generate(model, inputs, BEAMS))

probe.measure("tokens/s", lambda: len(qwen.generate(model, inputs, BEAMS).sequences) * qwen.NEW_TOKENS)
