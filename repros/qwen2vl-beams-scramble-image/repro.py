"""Qwen2-VL's beams see scrambled images (QwenLM/Qwen3-VL#560)."""

import torch
from transformers import Qwen2VLConfig, Qwen2VLForConditionalGeneration

import repro_probe as probe
from tiny import qwen_beams as qwen
from tiny.weights import seeded

BEAMS = probe.params["num_beams"]

config = Qwen2VLConfig(
    **qwen.TEXT,
    **qwen.MARKER_IDS,
    rope_scaling={"type": "mrope", "mrope_section": [2, 3, 3]},
    vision_config={**qwen.VISION, "embed_dim": 16, "hidden_size": 32},
)
model = seeded(Qwen2VLForConditionalGeneration(config), probe.seed).to(probe.device)


def row(*grids: qwen.Grid) -> qwen.Row:
    tokens = qwen.prompt([qwen.placeholder(qwen.IMAGE, grid) for grid in grids])
    return tokens, {"pixel_values": qwen.pixels(grids), "image_grid_thw": torch.tensor(grids)}


one_image, two_images = row((1, 4, 4)), row((1, 4, 6), (1, 6, 4))
for rows in ([one_image], [one_image, two_images]):
    inputs = qwen.batch(model, rows)
    qwen.check(model, rows, BEAMS, qwen.generate(model, inputs, BEAMS))

probe.measure("tokens/s", lambda: len(qwen.generate(model, inputs, BEAMS).sequences) * qwen.NEW_TOKENS)
