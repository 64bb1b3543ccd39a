"""ms-swift's GRPO trainer cannot sync its weights into an FP8 vLLM engine (modelscope/ms-swift#8086)."""

import sys
from typing import Any

import checkpoints
import command
import stand_ins
from checks import check_engine, checked_sync

import repro_probe as probe

FP8 = probe.params["model"] == "qwen3-vl-fp8"
RECIPE = probe.params["fp8_recipe"]

REPORTED = checkpoints.config(width=2560, heads=32, layers=1)
# Here o_proj is square, so the shape of its scales does not tell whether they are transposed.
NARROW = checkpoints.config(width=512, heads=4, layers=2)
SMALL = checkpoints.config(width=256, heads=4, layers=1)


def step(trainer: Any, config: Any, number: int, case: str) -> None:
    """Train, which here is drawing other weights, and move them to the engine."""
    trainer.bridge.weights = checkpoints.weights(config, probe.seed + number)
    checked_sync(trainer, trainer._move_model_to_vllm, f"{case}, sync {number}")


# The report: the engine starts from dummy weights, and the first sync fails.
folder = checkpoints.save(REPORTED, checkpoints.weights(REPORTED, probe.seed), FP8)
reported = stand_ins.trainer(command.options(folder), FP8)
step(reported, REPORTED, 1, "the report's widths")
millions = sum(tensor.numel() for tensor in reported.bridge.weights.values()) / 1e6
probe.measure("Mparams/s", lambda: reported._move_model_to_vllm() or millions)
if probe.is_only_timed:
    sys.exit()

# One sync proves little. On each card, load a checkpoint, sync over it, sleep, and sync again.
initial = checkpoints.weights(NARROW, probe.seed)
options = command.options(checkpoints.save(NARROW, initial, FP8))
for card in stand_ins.cards():
    trainer = stand_ins.trainer(options, FP8, sleep_level=0, vllm_engine_kwargs={"load_format": "auto"})
    check_engine(trainer, initial, f"{card}, as loaded")
    step(trainer, NARROW, 1, card)
    trainer.engine.sleep(probe.params["sleep_level"])
    step(trainer, NARROW, 2, card)

# FP8 with one scale a tensor loads through the same code. This is in the control, where `before` reaches it.
if not FP8:
    small = checkpoints.weights(SMALL, probe.seed)
    folder = checkpoints.save(SMALL, small, fp8=True, per_tensor=True)
    trainer = stand_ins.trainer(
        command.options(folder), True, sleep_level=0, vllm_engine_kwargs={"load_format": "auto"}
    )
    check_engine(trainer, small, "per-tensor FP8, as loaded")

# A fix need not cover the other recipe, but it must not get it silently wrong.
if FP8:
    other = "blockwise" if RECIPE == "delayed" else "delayed"
    trainer = stand_ins.trainer(options, FP8, fp8_recipe=other)
    trainer.bridge.weights = initial
    try:
        trainer._move_model_to_vllm()
    except Exception as error:
        print(f"fp8_recipe={other} is refused: {error!r}")
    else:
        check_engine(trainer, initial, f"fp8_recipe={other}")
