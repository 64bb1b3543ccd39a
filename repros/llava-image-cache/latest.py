"""The report's requests to the newest SGLang, through its public `Engine` alone."""

import io
import math
import shutil
import socket
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from prompts import Prompt, crowd, pair, png, words
from safetensors.torch import load_file, save_file
from sglang import Engine
from transformers import AutoProcessor, LlavaForConditionalGeneration

import repro_probe as probe

ANSWERS = "answers match transformers"
REUSE = "a repeated image comes from the cache"
APART = "the cache tells images apart"
GREEDY = {"max_new_tokens": 3, "temperature": 0, "ignore_eos": True}
TOLERANCE = 1e-3
ONLY = {"call": "generate", "neighbours": False, "id_bits": 30}
SIDE = 28  # pixels, as in llava.json

params, seed = probe.params, probe.seed


def published_layout(path: str) -> str:
    """transformers 5 saves CLIP's weights under shorter names than LLaVA's checkpoints have."""
    file = Path(shutil.copytree(path, "llava"), "model.safetensors")
    tower = "vision_tower.vision_model."
    weights = {
        name if tower in name else name.replace("vision_tower.", tower): each
        for name, each in load_file(file).items()
    }
    save_file(weights, file, {"format": "pt"})
    return str(file.parent.resolve())


class Judge:
    def __init__(self) -> None:
        path = probe.model("llava.json")
        # The report's transformers builds the checkpoint, and saves none of these.
        self.processor = AutoProcessor.from_pretrained(
            path, patch_size=14, num_additional_image_tokens=1, vision_feature_select_strategy="default"
        )
        self.model = LlavaForConditionalGeneration.from_pretrained(path, dtype=torch.float32)
        # SGLang would draw a port from `random`, whose seed all runs share.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.engine = Engine(
            model_path=published_layout(path),
            dtype="float32",
            disable_radix_cache=not params["radix_cache"],
            nccl_port=port,
        )

    def send(self, prompt: Prompt, **options: Any) -> Any:
        return self.engine.generate(prompt.text, GREEDY, image_data=prompt.image_data, **options)["meta_info"]

    def new_image(self, case: str, prompt: Prompt) -> None:
        taken = self._answer(case, prompt)["cached_tokens"] - self._length(prompt.system)
        probe.check(
            APART, taken <= 0 or not prompt.image, f"{case}: {taken} tokens of a new image were cached"
        )

    def crowd(self, prompts: list[Prompt]) -> None:
        texts, images = [each.text for each in prompts], [each.image_data for each in prompts]
        replies = self.engine.generate(texts, {"max_new_tokens": 1}, image_data=images)
        taken = max(each["meta_info"]["cached_tokens"] for each in replies) - self._length(prompts[0].system)
        probe.check(APART, taken <= 0, f"one of many images: {taken} of its tokens were cached")

    def repeated_image(self, case: str, prompt: Prompt) -> None:
        reply = self._answer(case, prompt)
        computed = reply["prompt_tokens"] - reply["cached_tokens"]
        is_reused = computed <= self._length(prompt.question) + 1
        probe.check(REUSE, is_reused == params["radix_cache"], f"{case}: {computed} tokens were computed")

    def _length(self, text: str) -> int:
        return len(self.processor.tokenizer.encode(text))

    @torch.no_grad()
    def _answer(self, case: str, prompt: Prompt) -> Any:
        reply = self.send(prompt, return_logprob=True)
        scores, tokens, _ = zip(*reply["output_token_logprobs"], strict=True)
        image = Image.open(io.BytesIO(prompt.image)) if prompt.image else None
        inputs = self.processor(text=prompt.text, images=image, return_tensors="pt")
        ids = torch.cat([inputs.input_ids, torch.tensor([tokens[:-1]])], dim=1)
        logits = self.model(ids, inputs.get("pixel_values")).logits[0, -len(tokens) :]
        expected = logits.log_softmax(-1)[range(len(tokens)), tokens]
        gap = float((expected - torch.tensor(scores)).abs().max())
        probe.check(ANSWERS, gap <= TOLERANCE, f"{case}: log-probabilities are off by {gap:.3g}")
        return reply


def text(tokens: int, seed: int) -> str:
    return words(tokens, seed)[:tokens]  # this tokenizer has a token for each letter


def main() -> None:
    for name, value in ONLY.items():
        if params[name] != value:
            probe.skip(f"on the newest SGLang only {name}={value} is tried")
    judge, collide = Judge(), params["images"] == "colliding"
    modulus = math.lcm(judge.model.config.text_config.vocab_size, 2**20)
    images = pair(png(SIDE, SIDE, seed), png(SIDE, SIDE, seed + 1), modulus, collide)
    system, question = text(params["system_tokens"], seed), text(params["question_tokens"], seed + 1)
    prompts = [Prompt(system, None if params["images"] == "none" else each, question) for each in images]
    for case, prompt in zip(("the first image", "the second image"), prompts, strict=True):
        judge.new_image(case, prompt)
    for prompt in prompts:
        judge.repeated_image("an image again", replace(prompt, question=" yes"))

    # That pair collides only under the report's hash. Under any other of 15 bits, five pairs of these would.
    if collide and params["radix_cache"]:
        for batch in range(12):
            judge.crowd([Prompt(" a", each, "?") for each in islice(crowd(SIDE, SIDE, seed + batch), 50)])

    def both_images() -> int:
        judge.engine.flush_cache()
        return len(list(map(judge.send, prompts)))

    probe.measure("requests/s", both_images)
    judge.engine.shutdown()


# SGLang's processes import this file.
if __name__ == "__main__":
    main()
