"""ms-swift's engine for transformers, as `swift infer` runs it, with its own template for the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from repro_workloads.checking import NotPromised
from repro_workloads.generating.backends import TOP, Answer
from repro_workloads.generating.backends.transformers import drop_own_taste
from repro_workloads.generating.inputs import Prompt
from repro_workloads.generating.reference import Reference
from repro_workloads.swift_names import is_release_3, swift_api, swift_names


class Backend:
    def __init__(self, reference: Reference) -> None:
        params, config = reference.params, reference.model.config
        if not (names := swift_names(config)) or config.is_encoder_decoder:
            raise NotPromised(f"this ms-swift does not know {type(reference.model).__name__}")
        if params["inputs"] == "video":
            raise NotPromised("ms-swift samples a video's frames by rules of its own, so no reference fits")
        self._reference = reference
        self._engine = _engine(reference, names)
        self._template = getattr(self._engine, "default_template", None) or self._engine.template
        if hasattr(self._template, "image_token_id"):  # the published one, where a stand-in may have another
            self._template.image_token_id = getattr(config, "image_token_id", self._template.image_token_id)
        self.model = self._engine.model
        self.dtype = self.model.get_input_embeddings().weight.dtype
        self.banned: Sequence[int] = reference.special
        drop_own_taste(self._engine.generation_config)
        self._engine.generation_config.suppress_tokens = reference.special

    def answer(
        self, prompts: Sequence[Prompt], tokens: int, beams: int = 1, scored: bool = True
    ) -> list[list[Answer]]:
        params, template = self._reference.params, self._template
        is_cut = params["truncation"] != "none"
        template.max_length = params["max_length"] if is_cut else None
        template.truncation_strategy = params["truncation"] if is_cut else "raise"
        config = swift_api("RequestConfig")(
            max_tokens=tokens,
            temperature=0,
            num_beams=beams,
            n=beams,
            length_penalty=0.0 if beams > 1 else 1.0,
            logprobs=scored and beams == 1,  # under beams, those of a step belong to another beam
            top_logprobs=TOP,
            return_details=True,
        )
        responses = self._engine.infer(list(map(_request, prompts)), config, use_tqdm=False)
        return [[_answer(choice, each.prompt_token_ids) for choice in each.choices] for each in responses]


def _engine(reference: Reference, names: dict[str, str]) -> Any:
    try:
        return swift_api("PtEngine" if is_release_3() else "TransformersEngine")(
            reference.path,
            model_type=names["model_type"],
            **({} if is_release_3() else {"template_type": names["template"]}),
            torch_dtype=getattr(torch, reference.params["dtype"]),
            device_map=str(reference.model.device),
            max_batch_size=reference.params["batch_size"],
        )
    except ImportError as error:
        needed, is_unfit, _ = str(error).partition(" is required for a normal functioning")
        if is_unfit:
            raise NotPromised(f"for this model ms-swift needs {needed}; add it with --with") from error
        raise


def _request(prompt: Prompt) -> Any:
    turn = {"role": "user", "content": "<image>" * len(prompt.pictures) + prompt.text}
    return swift_api("InferRequest")(messages=[turn], images=list(prompt.pictures))


def _answer(choice: Any, prompt: list[int]) -> Answer:
    steps = choice.logprobs["content"] if choice.logprobs else []
    highest = [[each["logprob"] for each in step["top_logprobs"]] for step in steps]
    return Answer(choice.token_ids, [step["logprob"] for step in steps], highest, prompt=prompt)
