"""transformers' own `generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from repro_workloads.generating.backends import TOP, Answer
from repro_workloads.generating.inputs import Batch, Prompt
from repro_workloads.generating.reference import Reference


class Backend:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self.model = reference.model
        self.dtype = _dtype_of(self.model)
        self.banned: Sequence[int] = reference.special
        drop_own_taste(reference.model.generation_config)

    def answer(
        self, prompts: Sequence[Prompt], tokens: int, beams: int = 1, scored: bool = True
    ) -> list[list[Answer]]:
        options = {"length_penalty": 0.0, "output_scores": scored} if beams > 1 else {"output_logits": scored}
        batch = self._reference.batch(prompts)
        output, new = generate(self._reference, batch, tokens, beams, suppress_tokens=self.banned, **options)
        if not scored:
            answers = [Answer(each) for each in new]
        elif beams > 1:
            answers = [
                Answer(each, score=score) for each, score in zip(new, output.sequences_scores.tolist())
            ]
        else:
            answers = list(map(_scored, new, torch.stack(output.logits, 1).float().log_softmax(-1)))
        each_has = len(answers) // len(prompts)
        return [answers[at : at + each_has] for at in range(0, len(answers), each_has)]


def drop_own_taste(own: Any) -> None:
    """That of a checkpoint's generation config, which is no part of any property."""
    own.repetition_penalty, own.no_repeat_ngram_size, own.min_length = 1.0, 0, 0
    own.forced_bos_token_id = own.forced_eos_token_id = own.begin_suppress_tokens = None
    own.bad_words_ids = own.suppress_tokens = None
    own.early_stopping = False


def generate(
    reference: Reference, batch: Batch, tokens: int, beams: int, **options: Any
) -> tuple[Any, list[list[int]]]:
    """Its output, and the new tokens of each sequence."""
    reference.forget()
    output = reference.model.generate(
        **batch,
        **options,
        max_new_tokens=tokens,
        num_beams=beams,
        num_return_sequences=beams,
        do_sample=False,
        return_dict_in_generate=True,
    )
    start = 1 if reference.model.config.is_encoder_decoder else batch["input_ids"].shape[1]
    return output, output.sequences[:, start:].tolist()


def _dtype_of(model: Any) -> Any:
    """That of its language model, as a tower may keep another."""
    try:
        return model.get_input_embeddings().weight.dtype
    except NotImplementedError:
        return model.get_output_embeddings().weight.dtype


def _scored(tokens: list[int], logprobs: Any) -> Answer:
    return Answer(tokens, logprobs[range(len(tokens)), tokens].tolist(), logprobs.topk(TOP).values.tolist())
