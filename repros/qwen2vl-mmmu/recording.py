"""Watch lm-eval from both ends: the answers that it scores, and what its back end generated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import torch
from command import MODELS
from lm_eval.api.registry import get_model
from transformers import GenerationMixin
from vllm import LLM

_TIMED_REQUESTS = 4


@dataclass
class Generation:
    prompt: list[int]
    tokens: list[int]
    log_probabilities: list[float]


@dataclass
class Recording:
    answers: dict[str, str] = field(default_factory=dict)
    """By the question's id."""
    generations: list[Generation] = field(default_factory=list)
    ask_again: Callable[[], int] = field(init=False)
    """Sends a few of the requests again, and says how many."""


@contextmanager
def record(backend: str) -> Iterator[Recording]:
    recording, model_class = Recording(), get_model(MODELS[backend])
    generate_until = model_class.generate_until

    def answer(model: Any, requests: list[Any], **options: Any) -> list[str]:
        answers = generate_until(model, requests, **options)
        recording.answers |= {
            request.doc["id"]: text for request, text in zip(requests, answers, strict=False)
        }
        recording.ask_again = lambda: len(
            generate_until(model, requests[:_TIMED_REQUESTS], disable_tqdm=True)
        )
        return answers

    watch = _watch_vllm if backend == "vllm" else _watch_transformers
    with patch.object(model_class, "generate_until", answer), watch(recording.generations):
        yield recording


def _watch_vllm(seen: list[Generation]) -> Any:
    original = LLM.generate

    def generate(engine: LLM, prompts: Any, sampling_params: Any, **options: Any) -> Any:
        for each in sampling_params if isinstance(sampling_params, list) else [sampling_params]:
            each.logprobs = 0  # those of the chosen tokens only
        results = original(engine, prompts, sampling_params=sampling_params, **options)
        for result in results:
            tokens, steps = list(result.outputs[0].token_ids), result.outputs[0].logprobs
            chosen = [step[token].logprob for token, step in zip(tokens, steps, strict=True)]
            seen.append(Generation(list(result.prompt_token_ids), tokens, chosen))
        return results

    return patch.object(LLM, "generate", generate)


def _watch_transformers(seen: list[Generation]) -> Any:
    original = GenerationMixin.generate

    def generate(model: Any, **inputs: Any) -> Any:
        result = original(model, **inputs, return_dict_in_generate=True, output_logits=True)
        width = inputs["input_ids"].shape[1]
        steps = torch.stack(result.logits, dim=1).float().log_softmax(-1)
        chosen = steps.gather(2, result.sequences[:, width:, None])[..., 0]
        for ids, real, scores in zip(result.sequences, inputs["attention_mask"].bool(), chosen, strict=True):
            seen.append(Generation(ids[:width][real].tolist(), ids[width:].tolist(), scores.tolist()))
        return result.sequences

    return patch.object(GenerationMixin, "generate", generate)
