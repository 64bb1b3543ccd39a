"""Qwen2.5-VL's beam search refuses the processor's video time steps (huggingface/transformers#39723)."""

import qwen
import torch
from transformers import Qwen2_5_VLConfig, Qwen2_5_VLForConditionalGeneration

import repro_probe as probe
from tiny.weights import seeded

BEAMS = probe.params["num_beams"]

config = Qwen2_5_VLConfig(
    **qwen.TEXT,
    **qwen.MARKER_IDS,
    rope_scaling={"type": "mrope", "mrope_section": [2, 3, 3]},
    vision_config={
        **qwen.VISION,
        "hidden_size": 16,
        "intermediate_size": 32,
        "out_hidden_size": 32,
        "window_size": 8,
        "fullatt_block_indexes": [0],
        "tokens_per_second": 1,
    },
)
model = seeded(Qwen2_5_VLForConditionalGeneration(config), probe.seed).to(probe.device)


def row(grids: list[qwen.Grid], seconds: list[float]) -> qwen.Row:
    return qwen.prompt([qwen.placeholder(qwen.VIDEO, grid) for grid in grids]), {
        "pixel_values_videos": qwen.pixels(grids),
        "video_grid_thw": torch.tensor(grids),
        "second_per_grid_ts": torch.tensor(seconds),
    }


# No step is the default of one second and no two are alike, so a dropped or misplaced one shows.
one_video, two_videos = row([(2, 4, 4)], [2.0]), row([(3, 2, 4), (2, 6, 4)], [3.0, 5.0])
for rows in ([one_video], [one_video, two_videos]):
    inputs = qwen.batch(model, rows)
    if probe.params["time_steps"] == "list":
        inputs["second_per_grid_ts"] = inputs["second_per_grid_ts"].tolist()
    qwen.check(model, rows, BEAMS, qwen.generate(model, inputs, BEAMS))

probe.measure("tokens/s", lambda: len(qwen.generate(model, inputs, BEAMS).sequences) * qwen.NEW_TOKENS)
