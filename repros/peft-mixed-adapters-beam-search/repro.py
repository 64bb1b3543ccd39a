"""Beam search fails when each row of a batch names its own adapter (huggingface/peft#2283)."""

from functools import partial

import torch
from peft import LoraConfig, get_peft_model
from repro_workloads.generating.searching import plain_search
from transformers import LlamaForCausalLM

import repro_probe as probe

BEAMS = probe.params["num_beams"]
NEW_TOKENS, RANK, ALPHA = 5, 2, 16
TARGETS = ["v_proj", "down_proj"]
ADAPTERS = ["first", "second", "__base__", "first"]


def llama() -> LlamaForCausalLM:
    base = LlamaForCausalLM.from_pretrained(probe.model("llama"))
    base.generation_config.eos_token_id = None  # no answer ends early
    return base.to(probe.device).requires_grad_(False)


torch.manual_seed(probe.seed)
# Three rows share a prompt, so that only their adapters tell them apart.
prompts = torch.randint(3, 256, (2, 4))[[0, 0, 0, 1]].to(probe.device)
lora = partial(LoraConfig, task_type="CAUSAL_LM", r=RANK, lora_alpha=ALPHA, init_lora_weights=False)
model = get_peft_model(llama(), lora(target_modules=TARGETS), "first")
model.add_adapter("second", lora(target_modules=TARGETS))
model.to(probe.device).eval().requires_grad_(False)


def generate() -> torch.Tensor:
    output = model.generate(
        input_ids=prompts,
        attention_mask=torch.ones_like(prompts),
        adapter_names=ADAPTERS,
        num_beams=BEAMS,
        num_return_sequences=BEAMS,
        do_sample=False,
        max_new_tokens=NEW_TOKENS,
    )
    return output[:, prompts.shape[1] :]


def reference(prompt: list[int], adapter: str) -> list[list[int]]:
    """Search on a Llama with the adapter added into its weights, so that peft runs none of it."""
    merged = llama()
    for name, layer in model.get_base_model().named_modules():
        if adapter in getattr(layer, "lora_A", ()):
            change = layer.lora_B[adapter].weight @ layer.lora_A[adapter].weight
            merged.get_submodule(name).weight.add_(ALPHA / RANK * change)

    def next_logprobs(answer: list[int]) -> torch.Tensor:
        ids = torch.tensor([prompt + answer], device=probe.device)
        return merged(ids, use_cache=False).logits[0, -1].log_softmax(-1)

    return [answer for _, answer in plain_search(next_logprobs, BEAMS, NEW_TOKENS).beams]


wanted = list(map(reference, prompts.tolist(), ADAPTERS))
if any(wanted.count(answers) > 1 for answers in wanted):
    probe.skip("with this seed two rows have the same answers, so a mix-up would not show")
for adapter, got, answers in zip(ADAPTERS, generate().chunk(len(prompts)), wanted, strict=True):
    detail = f"{adapter}: {got.tolist()} != {answers}"
    probe.check("each row matches a plain beam search under its adapter", got.tolist() == answers, detail)

probe.measure("tokens/s", lambda: generate().numel())
