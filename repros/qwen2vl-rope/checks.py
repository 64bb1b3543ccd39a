"""Judge a sample by the tokens that it kept, against transformers alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from itertools import accumulate, groupby, repeat
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

import repro_probe as probe
from tiny.images import png_bytes

START, PAD, END = "<|vision_start|>", "<|image_pad|>", "<|vision_end|>"
PIXELS_PER_TOKEN = 28

GRIDS = "image tokens match their grids"
KEPT = "the prompt loses only what does not fit"
POSITIONS = "positions match transformers"
ROLLOUT = "the rollout gets the same prompt"
LOGITS = "logits match transformers"

TOLERANCE = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 1e-1}

Piece = tuple[int, ...]
"""What a cut must not divide: one text token, or one image with its two markers."""


@dataclass
class Picture:
    image: Image
    processor: Any

    @cached_property
    def png(self) -> bytes:
        return png_bytes(self.image)

    @cached_property
    def model_inputs(self) -> Any:
        return self.processor.image_processor([self.image], return_tensors="pt")


@dataclass
class Prompt:
    text: str
    images: list[Picture]
    ids: list[int]


def encode(processor: Any, text: str, images: list[Image]) -> Prompt:
    content = text
    for image in images:
        tokens = image.width * image.height // PIXELS_PER_TOKEN**2
        content = content.replace("<image>", START + PAD * tokens + END, 1)
    chat = [{"role": "user", "content": content}]
    ids = processor.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    return Prompt(text, [Picture(image, processor) for image in images], ids)


def one_pad_each(ids: list[int], pad: int) -> list[int]:
    """As a rollout engine takes a prompt: it repeats each image's token by itself."""
    return [token for token, run in groupby(ids) for token in ([token] if token == pad else run)]


class Judge:
    """Judges what the dataset makes of one prompt at one limit. The prompt is the batch's first row."""

    def __init__(self, processor: Any, model: Any, truncation: str, source: Prompt, limit: int) -> None:
        self.processor, self.model = processor, model
        self.truncation, self.source, self.limit = truncation, source, limit
        self.start, self.pad, self.end = processor.tokenizer.convert_tokens_to_ids([START, PAD, END])
        self.pieces = self._from_kept_end(self._pieces(source.ids))

    def awkward_limits(self) -> list[int]:
        """For a prompt with three images: limits that cut at their markers, next to them, and in the text."""
        ends = zip(self.pieces, accumulate(map(len, self.pieces)), strict=True)
        (_, first), (size, second), (_, third) = ((len(piece), end) for piece, end in ends if len(piece) > 1)
        return [first - 2, first, second - size + 1, second - 2, second - 1, second, third - 1, third + 1]

    def may_refuse(self) -> bool:
        """Only an overlong prompt may be refused: with truncation=error, or if no image would be left."""
        if len(self.source.ids) <= self.limit:
            return False
        imageless = any(all(len(piece) == 1 for piece in cut) for cut in self._fair_cuts())
        return self.truncation == "error" or (bool(self.source.images) and imageless)

    def check(self, batch: dict[str, Any] | None, thorough: bool) -> bool:
        case = f"{len(self.source.ids)} tokens, limit {self.limit}, truncation={self.truncation}"

        def report(name: str, problem: str | None) -> bool:
            return probe.check(name, problem is None, f"{problem} ({case})" if problem else "")

        if batch is None:
            if not self.may_refuse():
                return report(KEPT, "the row was dropped")
            return all(report(name, None) for name in (GRIDS, KEPT, POSITIONS, ROLLOUT, LOGITS))
        kept = batch["input_ids"][0][batch["attention_mask"][0].bool()].tolist()
        # Nothing more can be asked of a misaligned sample, and its forward pass can take gigabytes.
        if not report(GRIDS, self._grids(kept, batch)):
            return False
        images = self._surviving_images(kept)
        if not report(KEPT, self._losses(batch, kept, images)) or images is None:
            return False
        reference = {"input_ids": torch.tensor([kept])}
        for name in ("pixel_values", "image_grid_thw") if images else ():
            reference[name] = torch.cat([each.model_inputs[name] for each in images])
        results = [
            report(POSITIONS, self._positions(batch, reference)),
            report(ROLLOUT, self._rollout(batch, one_pad_each(kept, self.pad), images)),
            report(LOGITS, self._logits(batch, reference, thorough)),
        ]
        return all(results)

    def _grids(self, kept: list[int], batch: dict[str, Any]) -> str | None:
        inputs = _image_inputs(batch)
        patches = inputs["image_grid_thw"].prod(-1).tolist() if inputs else []
        grids = [count // self.processor.image_processor.merge_size**2 for count in patches]
        runs = [len(list(run)) for token, run in groupby(kept) if token == self.pad]
        if runs != grids:
            return f"runs of {runs} image tokens, grids of {grids}"
        if inputs and len(inputs["pixel_values"]) != sum(patches):
            return f"{len(inputs['pixel_values'])} patches of pixels, grids of {sum(patches)}"
        if any(
            piece[0] in (self.start, self.pad, self.end) for piece in self._pieces(kept) if len(piece) == 1
        ):
            return "an image's marker was cut off, or left behind"
        return None

    def _losses(self, batch: dict[str, Any], kept: list[int], images: list[Picture] | None) -> str | None:
        if batch["attention_mask"][0].tolist() != [0] * (self.limit - len(kept)) + [1] * len(kept):
            return "the sample is not left-padded to the limit"
        if images is None:
            return "the sample holds tokens or images that the prompt does not"
        if self.truncation == "error" and len(self.source.ids) > self.limit:
            return "it was cut instead of refused"
        pieces = self._from_kept_end(self._pieces(kept))
        for cut in self._fair_cuts():
            # Past its last image a fix may choose other text, such as the chat's header, but not less of it.
            core = max(
                (index + 1 for index, piece in enumerate(cut) if len(piece) > 1), default=len(cut) // 2
            )
            if pieces[:core] == cut[:core] and len(kept) >= sum(map(len, cut)):
                return None
        return f"the {len(kept)} tokens that were kept leave out text or an image that fits"

    def _positions(self, batch: dict[str, Any], reference: Any) -> str | None:
        ids, grids = reference["input_ids"], reference.get("image_grid_thw")
        owner = self.model if hasattr(self.model, "get_rope_index") else self.model.model
        expected, _ = owner.get_rope_index(ids, image_grid_thw=grids, **self._token_types(ids))
        given = batch["position_ids"][0][..., batch["attention_mask"][0].bool()]
        # Text models take one row. A row with images may have one too, but then it is held to all three.
        if given.dim() != 1 and not (self.source.images and given.shape == expected[:, 0].shape):
            return f"their shape is {list(given.shape)}"
        wrong = int((given != expected[:, 0]).any(0).sum())
        return f"{wrong} of {given.shape[-1]} differ" if wrong else None

    def _rollout(self, batch: dict[str, Any], short: list[int], images: list[Picture]) -> str | None:
        # This release never cuts the rollout's copy of a text prompt, which is not this bug.
        allowed = [short] if self.source.images else [short, self.source.ids]
        if list(batch["raw_prompt_ids"][0]) not in allowed:
            return "raw_prompt_ids is another prompt than input_ids"
        given = batch.get("multi_modal_data", [{}])[0].get("image", [])
        if len(given) != len(images) or not all(map(np.array_equal, given, (each.image for each in images))):
            return "multi_modal_data holds other images than the ones that were kept"
        return None

    @torch.no_grad()
    def _logits(self, batch: dict[str, Any], reference: Any, thorough: bool) -> str | None:
        """The sample goes in as verl's actor passes it, less the padding."""
        real = batch["attention_mask"][0].bool()
        positions = batch["position_ids"][0][..., real]
        if positions.dim() == 2 and len(positions) != 3:
            return "the model cannot take these positions"
        inputs = {
            "input_ids": batch["input_ids"][:1, real],
            "position_ids": positions.expand(3, -1)[:, None],
            **_image_inputs(batch),
        }
        same = all(torch.equal(inputs[name], reference[name]) for name in reference)
        if same and not thorough and self._positions(batch, reference) is None:
            return None  # the same inputs give the same logits, and a forward pass is most of the run
        given, expected = (
            self.model(
                **{name: value.to(probe.device) for name, value in each.items()}, use_cache=False
            ).logits
            for each in (inputs, reference | self._token_types(reference["input_ids"]))
        )
        gap = float((given - expected).abs().max())
        return None if gap <= TOLERANCE[self.model.dtype] else f"they differ by up to {gap:.3g}"

    def _token_types(self, ids: torch.Tensor) -> dict[str, torch.Tensor]:
        """transformers 5 must be told which tokens are an image's."""
        is_needed = "mm_token_type_ids" in signature(self.model.forward).parameters
        return {"mm_token_type_ids": (ids == self.pad).int()} if is_needed else {}

    def _pieces(self, ids: list[int]) -> list[Piece]:
        letters = {self.start: "<", self.pad: "p", self.end: ">"}
        spelt = "".join(map(letters.get, ids, repeat("t")))
        return [tuple(ids[piece.start() : piece.end()]) for piece in re.finditer("<p+>|.", spelt)]

    def _from_kept_end(self, items: Sequence[Any]) -> list[Any]:
        return list(reversed(items) if self.truncation == "left" else items)

    def _fair_cuts(self) -> list[list[Piece]]:
        """One cut between pieces; or, where the text fits, dropping whole images from the far end."""
        plain = self.pieces[: sum(total <= self.limit for total in accumulate(map(len, self.pieces)))]
        all_text = list(self.pieces)
        for index in reversed(range(len(all_text))):
            if len(all_text[index]) > 1 and sum(map(len, all_text)) > self.limit:
                del all_text[index]
        return [plain, all_text] if sum(map(len, all_text)) <= self.limit else [plain]

    def _surviving_images(self, kept: list[int]) -> list[Picture] | None:
        """The original images that the kept tokens stand for; None if they are not part of the prompt."""
        originals = iter(self.source.images)
        paired = [
            (piece, next(originals) if len(piece) > 1 else None) for piece in self._pieces(self.source.ids)
        ]
        remaining, images = iter(self._from_kept_end(paired)), []
        for piece in self._from_kept_end(self._pieces(kept)):
            found = next((pair for pair in remaining if pair[0] == piece), None)
            if found is None:
                return None
            if found[1] is not None:
                images.append(found[1])
        return self._from_kept_end(images)


def _image_inputs(batch: dict[str, Any]) -> dict[str, Any]:
    inputs = batch.get("multi_modal_inputs", [{}])[0]
    return inputs if any(value is not None and len(value) for value in inputs.values()) else {}
