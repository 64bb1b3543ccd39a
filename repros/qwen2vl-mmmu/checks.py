"""Judge an evaluation against transformers alone, from the data set's raw rows.

Accuracy is no evidence: MMMU guesses whenever it cannot parse an answer.
"""

import ast
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import datasets
import torch
from command import ANSWER_TOKENS
from recording import Generation, Recording
from torch.nn.functional import pad
from transformers import AutoModelForImageTextToText, AutoProcessor

import repro_probe as probe

PROMPTS = "prompt tokens match transformers"
GREEDY = "generated tokens match transformers"
SCORES = "log-probabilities match transformers"
ANSWERS = "each question gets its own whole answer"

TOLERANCE = {"float32": 1e-3, "float16": 0.1, "bfloat16": 0.6}

# The reference runs on the CPU, since vLLM keeps the GPUs. This covers every row at tiny scale.
_FORWARD_PASSES = 8
_IMAGE = re.compile(r"<image (\d)>")


@dataclass
class Case:
    row: dict[str, Any]
    generation: Generation
    prompt: str


class Judge:
    def __init__(self, params: dict[str, Any], placeholder: str) -> None:
        """`placeholder` is what stands for an image in this model's prompts."""
        self.params, self.placeholder = params, placeholder
        self.processor = AutoProcessor.from_pretrained(params["model.path"])
        self.tokenizer = self.processor.tokenizer
        self.stops = {self.tokenizer.eos_token_id, self.tokenizer.convert_tokens_to_ids("<|endoftext|>")}

    def check(self, recording: Recording) -> bool:
        cases = [self._match(row, recording) for row in _rows()]
        found = sorted(filter(None, cases), key=lambda case: len(case.generation.prompt))
        # Nothing more can be asked of the answer to another prompt.
        if not found or len(found) < len(cases):
            return False
        model = AutoModelForImageTextToText.from_pretrained(self.params["model.path"]).float()
        results = [self._check_answer(case, recording) for case in found]
        results += [self._check_output(case, model) for case in found[:_FORWARD_PASSES]]
        return all(results)

    def _match(self, row: dict[str, Any], recording: Recording) -> Case | None:
        """The generation that had this row's prompt. Of several, the one that gave this row's answer."""
        cases: list[Case] = []
        for prompt in self._fair_prompts(row):
            ids = self._encode(row, prompt).input_ids[0].tolist()
            cases += [Case(row, each, prompt) for each in recording.generations if each.prompt == ids]
        self._report(PROMPTS, row, cases, "the model never got its prompt")
        answer = recording.answers.get(row["id"])
        return max(cases, key=lambda case: self._says(case.generation, answer), default=None)

    def _fair_prompts(self, row: dict[str, Any]) -> list[str]:
        """Past max_images, lm-eval deletes the mark in some paths and leaves it as text in others."""
        parts, limit = _IMAGE.split(_question(row))[::2], self.params["max_images"]
        head, tail = self.placeholder.join(parts[: limit + 1]), parts[limit + 1 :]
        fair_marks = ["", "<image>"] if tail and self.placeholder != "<image>" else [""]
        prompts = [mark.join([head, *tail]) for mark in fair_marks]
        if not self.params["apply_chat_template"]:
            return prompts
        chats = ([{"role": "user", "content": prompt}] for prompt in prompts)
        return [self.processor.apply_chat_template(chat, add_generation_prompt=True) for chat in chats]

    def _encode(self, row: dict[str, Any], prompt: str) -> Any:
        numbers = _IMAGE.findall(_question(row))[: self.params["max_images"]]
        images = [row[f"image_{number}"] for number in numbers]
        return self.processor(text=[prompt], images=images, return_tensors="pt")

    def _before_stop(self, generation: Generation) -> list[int]:
        return list(takewhile(lambda token: token not in self.stops, generation.tokens))

    def _says(self, generation: Generation, answer: str | None) -> bool:
        """Back ends differ on special tokens, and on a character that the last token leaves unfinished."""
        tokens = self._before_stop(generation)
        texts = (self.tokenizer.decode(tokens, skip_special_tokens=skip) for skip in (False, True))
        return answer is not None and answer.rstrip("\ufffd") in (text.rstrip("\ufffd") for text in texts)

    def _check_answer(self, case: Case, recording: Recording) -> bool:
        generation, answer = case.generation, recording.answers.get(case.row["id"])
        room = min(ANSWER_TOKENS[self.params["scale"]], self.params["max_model_len"] - len(generation.prompt))
        whole = len(generation.tokens) >= room or not self.stops.isdisjoint(generation.tokens)
        detail = f"{answer!r} was scored, of {len(generation.tokens)} tokens generated"
        return self._report(ANSWERS, case.row, whole and self._says(generation, answer), detail)

    @torch.no_grad()
    def _check_output(self, case: Case, model: Any) -> bool:
        """Feed the reference the same tokens, so that one near tie does not spoil all that follows."""
        count = len(self._before_stop(case.generation)) + 1
        tokens = torch.tensor(case.generation.tokens[:count])
        inputs = self._encode(case.row, case.prompt)
        ids = torch.cat([inputs.input_ids, tokens[None, :-1]], dim=1)
        inputs.update(input_ids=ids, attention_mask=torch.ones_like(ids))
        if "mm_token_type_ids" in inputs:  # since transformers 5; text is 0
            inputs["mm_token_type_ids"] = pad(inputs.mm_token_type_ids, (0, len(tokens) - 1))
        # In transformers 4.46 only generate() works out Qwen2-VL's positions: a forward pass counts 0, 1, 2.
        if hasattr(model, "get_rope_index"):
            inputs["position_ids"], _ = model.get_rope_index(ids, inputs.image_grid_thw)
        expected = model(**inputs, use_cache=False).logits[0, -len(tokens) :].log_softmax(-1)
        chosen = expected.gather(1, tokens[:, None])[:, 0]
        behind = float((expected.amax(-1) - chosen).max())
        gap = float((chosen - torch.tensor(case.generation.log_probabilities[:count])).abs().max())
        tolerance = TOLERANCE[self.params["dtype"]]
        greedy = self._report(
            GREEDY, case.row, behind <= tolerance, f"a token trails the best by {behind:.3g}"
        )
        return self._report(SCORES, case.row, gap <= tolerance, f"they differ by up to {gap:.3g}") and greedy

    def _report(self, name: str, row: dict[str, Any], ok: object, problem: str) -> bool:
        return probe.check(name, ok, "" if ok else f"{problem} ({row['id']}, {self.params['model.path']})")


def _rows() -> list[dict[str, Any]]:
    subjects = datasets.get_dataset_config_names("MMMU/MMMU")
    return [row for each in subjects for row in datasets.load_dataset("MMMU/MMMU", each, split="validation")]


def _question(row: dict[str, Any]) -> str:
    """MMMU's own wording, with the images still numbered."""
    if row["question_type"] != "multiple-choice":
        return f"{row['question']}\n\nAnswer the question using a single word or phrase."
    options = zip("ABCDEFGHI", ast.literal_eval(row["options"]), strict=False)
    listed = "\n".join(f"({letter}) {option}" for letter, option in options)
    return (
        f"{row['question']}\n\n{listed}\n\nAnswer with the option's letter from the given choices directly."
    )
