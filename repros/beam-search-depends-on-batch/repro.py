"""A prompt's beam search goes on for as long as any other in its batch (huggingface/transformers#38778)."""

from functools import cache

import torch

import repro_probe as probe
from tiny import llama
from tiny.beam_search import Tokens, plain_beam_search

BEAMS, BATCH_SIZE = probe.params["num_beams"], probe.params["batch_size"]
VOCABULARY, END, NEW_TOKENS = 8, 1, 16

# With so few words answers end early and at different steps, which the bug needs.
model = llama.model(VOCABULARY, probe.seed, END, spread=0.3).to(probe.device)
torch.manual_seed(probe.seed)
prompts = torch.randint(END + 1, VOCABULARY, (24, 3)).to(probe.device)


def search(batch: torch.Tensor) -> list[list[Tokens]]:
    """Every beam's answer to each prompt."""
    output = model.generate(
        batch,
        attention_mask=torch.ones_like(batch),
        num_beams=BEAMS,
        num_return_sequences=BEAMS,
        early_stopping=False,
        do_sample=False,
        max_new_tokens=NEW_TOKENS,
    )
    return [
        [answer[: answer.index(END) + 1] if END in answer else answer for answer in answers.tolist()]
        for answers in output[:, batch.shape[1] :].chunk(len(batch))
    ]


@cache
def next_logits(*tokens: int) -> torch.Tensor:
    return model(torch.tensor([tokens], device=probe.device), use_cache=False).logits[0, -1]


def reference(prompt: Tokens, patient: bool) -> list[Tokens]:
    return plain_beam_search(
        lambda more: next_logits(*prompt, *more), BEAMS, NEW_TOKENS, END, patient=patient
    )


batched = [answers for batch in prompts.split(BATCH_SIZE) for answers in search(batch)]
alone = [answers for prompt in prompts.split(1) for answers in search(prompt)]
changed = sum(one != other for one, other in zip(batched, alone, strict=True))
probe.check(
    "answers do not depend on the batch", not changed, f"those to {changed} of {len(prompts)} prompts do"
)

# Releases differ slightly in when they stop, so either rule will do if it holds for every prompt.
wrong = min(
    sum(got != reference(prompt, patient) for prompt, got in zip(prompts.tolist(), batched, strict=True))
    for patient in (False, True)
)
probe.check(
    "answers match a plain beam search", not wrong, f"those to {wrong} of {len(prompts)} prompts differ"
)

probe.measure("prompts/s", lambda: len(search(prompts[:BATCH_SIZE])))
