"""AutoModelForCausalLM ignores `dtype` for a vision-language checkpoint (huggingface/transformers#46459)."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, Qwen3_5ForCausalLM

import repro_probe as probe
from tiny import qwen3_5

FOLDER, SAVED = Path("checkpoint"), torch.bfloat16
ASKED = probe.params["dtype"]
IDS = torch.arange(2, 10)[None]

checkpoint = qwen3_5.text_half(qwen3_5.write_checkpoint(FOLDER, probe.seed, SAVED))


def load(loader: type[AutoModelForCausalLM], name: str) -> torch.nn.Module:
    return loader.from_pretrained(FOLDER, dtype=name if name == "auto" else getattr(torch, name))


# A fix must honour any dtype, and still take the checkpoint's when asked to.
for name in [ASKED] if ASKED == "auto" else dict.fromkeys([ASKED, "float32", "float16", "auto"]):
    dtype = SAVED if name == "auto" else getattr(torch, name)
    model = load(AutoModelForCausalLM, name)
    found = {weight.dtype for weight in model.parameters()}
    if probe.check(
        "the weights have the requested dtype", found == {dtype}, f"asked for {name}, got {found}"
    ):
        wrong = qwen3_5.differing(
            model.state_dict(), {key: each.to(dtype) for key, each in checkpoint.items()}
        )
        probe.check("the weights are the checkpoint's", not wrong, f"as {name}, these differ: {wrong}")
        # Casting the whole model after loading would round its rotary frequencies too.
        direct = load(Qwen3_5ForCausalLM, name)
        wrong = qwen3_5.differing(dict(model.named_buffers()), dict(direct.named_buffers()))
        same = torch.equal(model(IDS, use_cache=False).logits, direct(IDS, use_cache=False).logits)
        detail = f"as {name}, {wrong or 'the logits'} differ"
        probe.check("the model equals one loaded by its own class", same and not wrong, detail)

probe.measure("loads/s", lambda: len([load(AutoModelForCausalLM, ASKED)]))
