"""SGLang's `Engine`. It ends its own processes when ours exits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sglang import Engine
from sglang.srt.models.registry import ModelRegistry

from repro_workloads.checking import NotPromised
from repro_workloads.generating.backends import TOP, Answer
from repro_workloads.generating.inputs import Prompt, written
from repro_workloads.generating.reference import Reference


class Backend:
    banned: Sequence[int] = ()
    model: Any = None

    def __init__(self, reference: Reference) -> None:
        params, architecture = reference.params, type(reference.model).__name__
        if params["num_beams"] > 1:
            raise NotPromised("SGLang has no beam search")
        if params["truncation"] != "none":
            raise NotPromised("SGLang takes no length to truncate a prompt at")
        if params["inputs"] == "video":
            raise NotPromised("SGLang samples a video's frames by rules of its own, so no reference fits")
        if architecture not in ModelRegistry.get_supported_archs():
            raise NotPromised(f"this SGLang has no model of its own for {architecture}")
        self._reference = reference
        self._engine = Engine(
            model_path=reference.path,
            dtype=params["dtype"],
            random_seed=reference.seed,
            trust_remote_code=params["remote_code"],
            context_length=reference.longest,
            mem_fraction_static=0.45,  # the reference lies on the same GPU
        )
        self.dtype = self._engine.tokenizer_manager.model_config.dtype

    def answer(
        self, prompts: Sequence[Prompt], tokens: int, beams: int = 1, scored: bool = True
    ) -> list[list[Answer]]:
        pictures = [list(each.pictures) for each in prompts]
        outputs = self._engine.generate(
            [written(self._reference.loaded, each) for each in prompts],
            {"temperature": 0, "max_new_tokens": tokens, "ignore_eos": True},
            image_data=pictures if any(pictures) else None,
            return_logprob=scored,
            top_logprobs_num=TOP if scored else 0,
        )
        return [[_answer(each)] for each in outputs]


def _answer(output: dict[str, Any]) -> Answer:
    about = output["meta_info"]
    return Answer(
        # Some releases put the end of the prompt before them.
        output["output_ids"][-about["completion_tokens"] :],
        [logprob for logprob, *_ in about.get("output_token_logprobs", ())],
        [[logprob for logprob, *_ in step] for step in about.get("output_top_logprobs", ())],
    )
