"""lm-eval sends vLLM images without Qwen2-VL's placeholder (EleutherAI/lm-evaluation-harness#2720)."""

import sys
from typing import Any

import command
import stand_ins
from checks import Judge
from lm_eval.__main__ import cli_evaluate
from recording import Recording, record

import repro_probe as probe

QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"


def lm_eval(params: dict[str, Any]) -> Recording:
    sys.argv = ["lm_eval", *command.arguments(params, probe.gpus)]
    print(*sys.argv)
    with record(params["backend"]) as recording:
        cli_evaluate()
    return recording


def main() -> None:
    params, tiny = dict(probe.params), probe.params["scale"] == "tiny"
    if tiny:
        stand_ins.install()
        params["model.path"] = stand_ins.QWEN2_VL

    recording = lm_eval(params)
    if not Judge(params, placeholder=QWEN_IMAGE).check(recording):
        return
    probe.measure("requests/s", recording.ask_again)

    if tiny:
        # The command works for models that take <image> as it is, and a fix must leave them so.
        # One request at a time, as the report ran Idefics3: this transformers attends to LLaVA's padding.
        params |= {"model.path": stand_ins.LLAVA, "apply_chat_template": False, "batch_size": 1}
        Judge(params, placeholder="<image>").check(lm_eval(params))


# With several GPUs, vLLM's workers may import this file.
if __name__ == "__main__":
    main()
