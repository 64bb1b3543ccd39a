"""vLLM's `LLM`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from vllm import LLM, ModelRegistry, SamplingParams
from vllm.sampling_params import BeamSearchParams

from repro_workloads.checking import NotPromised
from repro_workloads.generating.backends import TOP, Answer
from repro_workloads.generating.inputs import Prompt, written
from repro_workloads.generating.reference import Reference


class Backend:
    banned: Sequence[int] = ()
    model: Any = None

    def __init__(self, reference: Reference) -> None:
        params, architecture = reference.params, type(reference.model).__name__
        if (
            architecture not in ModelRegistry.get_supported_archs()
            or reference.model.config.is_encoder_decoder
        ):
            raise NotPromised(f"this vLLM has no decoder of its own for {architecture}")
        if params["inputs"] != "text" and params["num_beams"] > 1:
            raise NotPromised("vLLM's beam search bans no token, and a random model would say an image's")
        is_plain = params["inputs"] == "text" and params["num_beams"] == 1
        if params["truncation"] == "right" or (params["truncation"] == "left" and not is_plain):
            raise NotPromised("vLLM truncates only text, on the left, and not in a beam search")
        self._reference = reference
        media = {kind: params["pictures"] * (kind == params["inputs"]) for kind in ("image", "video")}
        self._engine = LLM(
            reference.path,
            dtype=params["dtype"],
            seed=reference.seed,
            trust_remote_code=params["remote_code"],
            max_model_len=reference.longest,
            gpu_memory_utilization=0.45,  # the reference lies on the same GPU
            **({"limit_mm_per_prompt": media} if reference.loaded.processor else {}),
        )
        self.dtype = self._engine.llm_engine.model_config.dtype

    def answer(
        self, prompts: Sequence[Prompt], tokens: int, beams: int = 1, scored: bool = True
    ) -> list[list[Answer]]:
        requests = list(map(self._request, prompts))
        if beams > 1:
            return self._search(requests, tokens, beams)
        sampling = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True)
        sampling.logprobs = TOP if scored else None
        params, options = self._reference.params, {}
        is_cut = params["truncation"] != "none"
        if is_cut and hasattr(sampling, "truncate_prompt_tokens"):
            sampling.truncate_prompt_tokens = params["max_length"]
        elif is_cut:
            options["tokenization_kwargs"] = {"truncate_prompt_tokens": params["max_length"]}
        outputs = self._engine.generate(requests, sampling, use_tqdm=False, **options)
        return [[_answer(each, is_cut)] for each in outputs]

    def _search(self, requests: list[dict[str, Any]], tokens: int, beams: int) -> list[list[Answer]]:
        search = BeamSearchParams(beams, tokens, ignore_eos=True, length_penalty=0.0)
        return [
            [Answer(beam.tokens[-len(beam.logprobs) :], score=beam.cum_logprob) for beam in each.sequences]
            for each in self._engine.beam_search(requests, search)
        ]

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        media = {"image": list(prompt.pictures), "video": list(prompt.videos)}
        given = {kind: each for kind, each in media.items() if each}
        text = written(self._reference.loaded, prompt)
        return {"prompt": text, "multi_modal_data": given} if given else {"prompt": text}


def _answer(output: Any, is_cut: bool) -> Answer:
    tokens, steps = list(output.outputs[0].token_ids), output.outputs[0].logprobs or []
    return Answer(
        tokens,
        [step[token].logprob for token, step in zip(tokens, steps)],
        [sorted((each.logprob for each in step.values()), reverse=True)[:TOP] for step in steps],
        prompt=list(output.prompt_token_ids) if is_cut else None,
    )
