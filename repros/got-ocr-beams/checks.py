"""Judge the answers of `swift infer` against transformers and peft alone."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel
from PIL import Image
from torchvision.transforms import functional
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

import repro_probe as probe

NATIVE = probe.params["model"] == "got-ocr2-hf"
DTYPE = getattr(torch, probe.params["dtype"])

END_OF_TEXT, END_OF_TURN, IMAGE_PAD = "<|endoftext|>", "<|im_end|>", "<imgpad>"
QUERIES = ("OCR:", "OCR with format:")
SYSTEM = " " * 8 + "You should follow the instructions carefully and explain your answers in detail."


@dataclass(frozen=True)
class Checkpoint:
    base: Path
    adapter: Path


@dataclass(frozen=True)
class Page:
    query: str
    image: Path | None


@dataclass(frozen=True)
class Case:
    """One `swift infer` command."""

    checkpoint: Checkpoint
    pages: tuple[Page, ...]
    batch: int = 1
    beams: int = probe.params["num_beams"]
    penalty: float = probe.params["repetition_penalty"]
    stop_words: tuple[str, ...] = ()
    # Only the reference can vary these two, to play a mistake.
    sticky: bool = False
    turn_ends: bool = True


def chat(query: str, image: bool) -> str:
    turns = {"system": SYSTEM, "user": f"<img>{IMAGE_PAD * 256}</img>\n" * image + query}
    history = "".join(f"<|im_start|>{role}\n{text}{END_OF_TURN}\n" for role, text in turns.items())
    return history + "<|im_start|>assistant\n"


def check(name: str, case: Case, given: list[str]) -> bool:
    setting = f"{case.beams} beams, batch {case.batch}" + "".join(f", stop at {w!r}" for w in case.stop_words)
    if len(given) != len(case.pages):
        return probe.check(name, False, f"{len(given)} answers for {len(case.pages)} pages ({setting})")
    for page, answer, expected in zip(case.pages, given, reference(case), strict=True):
        # Rounding depends on the batch, and can turn a search. A fix may keep the batch or split it.
        if answer != expected and [answer] != reference(replace(case, pages=(page,), batch=1)):
            return probe.check(name, False, f"{answer!r} should be {expected!r} ({setting})")
    return probe.check(name, True)


def common_words(case: Case) -> list[str]:
    """Of the right answers. A case that stops at one of these does stop early."""
    counts = Counter(re.findall(r"[^\W\d]+", " ".join(reference(case))))
    return [word for word, _ in counts.most_common(12)] or probe.skip("the model wrote no word")


def with_stop_word(case: Case) -> Case:
    """If possible with a word at which one beam stops, and a better beam later takes its row."""
    cases = [replace(case, stop_words=(word,)) for word in common_words(case)]
    telling = (each for each in cases if reference(each) != reference(replace(each, sticky=True)))
    return next(telling, cases[0]) if case.beams > 1 else cases[0]


def unseen_mistakes(cases: list[Case]) -> list[str]:
    """The known mistakes that would change no answer in these cases, so that a pass proves too little."""
    mistakes: dict[str, Callable[[Case], Case]] = {
        "greedy search": lambda case: replace(case, beams=1),
        "another page's image": _tiled,
        "a stop that sticks to a row": lambda case: replace(case, sticky=bool(case.stop_words)),
        "a lost stop word": lambda case: replace(case, stop_words=()),
        "a lost end of turn": lambda case: replace(case, turn_ends=bool(case.stop_words)),
        "a lost repetition penalty": lambda case: replace(case, penalty=1.0),
    }
    return [
        name
        for name, mistaken in mistakes.items()
        if all(reference(mistaken(case)) == reference(case) for case in cases)
    ]


def _tiled(case: Case) -> Case:
    """All beams descend from a prompt's first row, so this is what `images * beams` amounts to."""
    pages = [
        replace(page, image=batch[index * case.beams % len(batch)].image)
        for batch in _batches(case)
        for index, page in enumerate(batch)
    ]
    return replace(case, pages=tuple(pages))


def _batches(case: Case) -> list[tuple[Page, ...]]:
    return [case.pages[start : start + case.batch] for start in range(0, len(case.pages), case.batch)]


@cache
@torch.no_grad()
def reference(case: Case) -> list[str]:
    model, tokenizer = _adapted_model(case.checkpoint), _tokenizer(case.checkpoint.base)
    ends = tokenizer.encode(END_OF_TEXT + END_OF_TURN * case.turn_ends)
    answers = []
    for pages in _batches(case):
        inputs = _inputs(case.checkpoint, pages)
        start = inputs["input_ids"].shape[1]
        rows = model.generate(
            **inputs,
            do_sample=False,
            num_beams=case.beams,
            repetition_penalty=case.penalty,
            max_new_tokens=probe.params["max_new_tokens"],
            eos_token_id=ends,
            pad_token_id=ends[0],
            stopping_criteria=[_Stop(tokenizer, start, case)],
        )
        for row in rows[:, start:].tolist():
            answers.append(tokenizer.decode(row).replace(END_OF_TEXT, "").removesuffix(END_OF_TURN))
    return answers


class _Stop(transformers.StoppingCriteria):
    def __init__(self, tokenizer: Any, start: int, case: Case) -> None:
        self.tokenizer, self.start, self.case = tokenizer, start, case
        self.stopped: Any = False

    def __call__(self, input_ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        texts = map(self.tokenizer.decode, input_ids[:, self.start :].tolist())
        found = torch.tensor([any(word in text for word in self.case.stop_words) for text in texts])
        self.stopped = found | self.stopped if self.case.sticky else found
        return self.stopped.to(input_ids.device)


def _inputs(checkpoint: Checkpoint, pages: tuple[Page, ...]) -> dict[str, torch.Tensor]:
    """Tensors only, which generate() repeats for each beam by itself."""
    tokenizer = _tokenizer(checkpoint.base)
    prompts = [chat(page.query, page.image is not None) for page in pages]
    encoded = tokenizer(prompts, padding=True, return_tensors="pt").to(probe.device)
    inputs = {name: encoded[name] for name in ("input_ids", "attention_mask")}
    images = [page.image for page in pages if page.image]
    if NATIVE:
        processor = transformers.AutoImageProcessor.from_pretrained(checkpoint.base, use_fast=False)
        pixels = processor([Image.open(image) for image in images], return_tensors="pt").pixel_values
        return {**inputs, "pixel_values": pixels.to(probe.device)}
    embeddings = _adapted_model(checkpoint).get_input_embeddings()(inputs["input_ids"])
    if images:
        slots = inputs["input_ids"] == tokenizer.encode(IMAGE_PAD)[0]
        embeddings[slots] = torch.cat([_features(checkpoint.base, image) for image in images])
    return {**inputs, "inputs_embeds": embeddings}


@cache
def _features(base: Path, image: Path) -> torch.Tensor:
    resized = Image.open(image).resize((1024, 1024), Image.Resampling.BICUBIC)
    pixels = functional.normalize(functional.to_tensor(resized), OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
    tower, projector = _image_encoder(base)
    return projector(tower(pixels[None].to(probe.device, DTYPE)).flatten(2).mT)[0]


@cache
def _image_encoder(base: Path) -> tuple[Any, Any]:
    model = transformers.AutoModel.from_pretrained(base, dtype=DTYPE, trust_remote_code=True).model
    return model.vision_tower_high.to(probe.device), model.mm_projector_vary.to(probe.device)


def plain_model(base: Path) -> Any:
    """The checkpoint in a class of transformers' own: of the authors' model, that is the decoder alone."""
    kind = transformers.GotOcr2ForConditionalGeneration if NATIVE else transformers.Qwen2ForCausalLM
    return kind.from_pretrained(base, dtype=DTYPE)


@cache
def _adapted_model(checkpoint: Checkpoint) -> Any:
    return PeftModel.from_pretrained(plain_model(checkpoint.base).to(probe.device), checkpoint.adapter)


@cache
def _tokenizer(base: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(base, padding_side="left", trust_remote_code=True)
