"""LLaVA from transformers' Llama and CLIP. It shares no code with SGLang, and has no cache."""

import io
import math
from functools import lru_cache
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from transformers import AutoProcessor, CLIPVisionConfig, CLIPVisionModel, LlamaConfig, LlamaForCausalLM

LAYERS = 2
"""How many layers' keys and values are compared. Deeper ones add rounding and nothing new."""


class Llava(LlamaForCausalLM):
    """Names its weights as the original LLaVA checkpoints do."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.model.mm_projector = nn.Sequential(
            nn.Linear(config.mm_hidden_size, width), nn.GELU(), nn.Linear(width, width)
        )
        # LLaVA-1.6 tiles the image and brings its own CLIP. LLaVA-1.5 only names one.
        self.tiled = config.image_aspect_ratio == "anyres"
        if self.tiled:
            clip = CLIPVisionModel(CLIPVisionConfig.from_pretrained(config.mm_vision_tower))
            self.model.vision_tower = nn.ModuleDict({"vision_tower": clip})
            self.model.image_newline = nn.Parameter(torch.randn(width))


class Reference:
    def __init__(self, path: str, tokenizer_path: str, device: str) -> None:
        self.processor = AutoProcessor.from_pretrained(tokenizer_path)
        self.config = LlamaConfig.from_dict(LlamaConfig.get_config_dict(path)[0])
        # This transformers would fill a mask for the longest possible prompt on each call: see _causal_mask.
        self.config.max_position_embeddings = 1
        dtype, place = (torch.float32, None) if device == "cpu" else (torch.float16, device)
        self.llava = Llava.from_pretrained(path, config=self.config, torch_dtype=dtype, device_map=place)
        self.llava.model._update_causal_mask = _causal_mask
        if self.llava.tiled:
            self.clip = self.llava.model.vision_tower.vision_tower
        else:
            self.clip = CLIPVisionModel.from_pretrained(self.config.mm_vision_tower).to(device, dtype)
        # SGLang is about to replace this method on the class.
        embeddings = self.clip.vision_model.embeddings
        embeddings.forward = embeddings.forward
        self.features = lru_cache(maxsize=4)(self._features)

    @torch.no_grad()
    def run(self, ids: list[int], image: bytes | None) -> tuple[Tensor, Tensor]:
        """Keys and values as [token, layer, both], and each position's log-probabilities for the next."""
        embed = self.llava.model.embed_tokens
        marker = self.processor.tokenizer.convert_tokens_to_ids("<image>")
        tokens = torch.tensor([0 if token == marker else token for token in ids], device=self.llava.device)
        inputs = embed(tokens)
        if image:
            at = ids.index(marker)
            inputs = torch.cat([inputs[:at], self.features(image), inputs[at + 1 :]])
        output = self.llava(inputs_embeds=inputs[None], use_cache=True)
        layers = [torch.cat(pair, dim=1)[0].transpose(0, 1) for pair in output.past_key_values[:LAYERS]]
        return torch.stack(layers, dim=1).flatten(2).float().cpu(), output.logits[0].log_softmax(-1).cpu()

    @torch.no_grad()
    def _features(self, png: bytes) -> Tensor:
        image, side = Image.open(io.BytesIO(png)), self.clip.config.image_size
        if not self.llava.tiled:
            grey = tuple(int(255 * mean) for mean in self.processor.image_processor.image_mean)
            return self._encode([_centred(image, (max(image.size),) * 2, grey)])[0]
        width, height = max(self.config.image_grid_pinpoints, key=lambda canvas: _merit(canvas, image.size))
        wide = width / image.width < height / image.height
        scale = min(width / image.width, height / image.height)
        fitted = (
            (width, math.ceil(image.height * scale)) if wide else (math.ceil(image.width * scale), height)
        )
        canvas = _centred(image.resize((min(fitted[0], width), min(fitted[1], height))), (width, height), 0)
        corners = [(left, top) for top in range(0, height, side) for left in range(0, width, side)]
        tiles = [canvas.crop((left, top, left + side, top + side)) for left, top in corners]
        features = self._encode([image.resize((side, side)), *tiles])

        # The tiles' patches as one grid, less the margins, with a newline after each row.
        patches = side // self.clip.config.patch_size
        grid = features[1:].unflatten(1, (patches, patches)).unflatten(0, (height // side, width // side))
        grid = grid.transpose(1, 2).flatten(2, 3).flatten(0, 1)
        rows, columns = grid.shape[:2]
        if wide:
            margin = (rows - int(image.height * (columns / image.width))) // 2
            grid = grid[margin : rows - margin]
        else:
            margin = (columns - int(image.width * (rows / image.height))) // 2
            grid = grid[:, margin : columns - margin]
        newlines = self.llava.model.image_newline.expand(len(grid), 1, -1)
        return torch.cat([features[0], torch.cat([grid, newlines], dim=1).flatten(0, 1)])

    def _encode(self, images: list[Image.Image]) -> Tensor:
        pixels = self.processor.image_processor(images, return_tensors="pt").pixel_values
        states = self.clip(
            pixels.to(self.clip.device, self.clip.dtype), output_hidden_states=True
        ).hidden_states
        return self.llava.model.mm_projector(states[self.config.mm_vision_select_layer][:, 1:])


def _causal_mask(_padding: None, inputs: Tensor) -> Tensor:
    length = inputs.shape[1]
    return inputs.new_full((1, 1, length, length), -math.inf).triu_(1)


def _merit(canvas: list[int], size: tuple[int, int]) -> tuple[int, int]:
    """The best canvas keeps the most of the image's pixels, and then is the smallest."""
    scale = min(canvas[0] / size[0], canvas[1] / size[1])
    return min(int(size[0] * scale) * int(size[1] * scale), math.prod(size)), -math.prod(canvas)


def _centred(image: Image.Image, size: tuple[int, int], colour: Any) -> Image.Image:
    across, down = size[0] - image.width, size[1] - image.height
    return ImageOps.expand(image, (across // 2, down // 2, across - across // 2, down - down // 2), colour)
