"""Stands in for the model class that GOT-OCR2's checkpoint ships. It is copied into the tiny checkpoint.

It keeps that class's contract: a Qwen2 decoder, and `images` as a list with one tensor for each row.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from transformers import Qwen2Config, Qwen2ForCausalLM, Qwen2Model


class GotConfig(Qwen2Config):
    model_type = "GOT"


class GotDecoder(Qwen2Model):
    config_class = GotConfig

    def __init__(self, config: GotConfig) -> None:
        super().__init__(config)
        # 1024 x 1024 pixels become 16 x 16 tokens, of which each looks at one pixel.
        self.vision_tower_high = nn.Sequential(nn.Upsample(size=16), nn.Conv2d(3, 8, kernel_size=1))
        self.mm_projector_vary = nn.Linear(8, config.hidden_size)

    def forward(self, input_ids: torch.Tensor, images: Sequence[torch.Tensor] | None, **rest: Any) -> Any:
        embeddings = self.embed_tokens(input_ids)
        if images is not None and input_ids.shape[1] > 1:
            rows = []
            # As in the authors' class, rows beyond the last image are silently lost.
            for ids, row, image in zip(input_ids, embeddings, images, strict=False):
                features = self.mm_projector_vary(self.vision_tower_high(image).flatten(2).mT)
                rows.append(row.masked_scatter((ids == self.config.im_patch_token)[:, None], features))
            embeddings = torch.stack(rows)
        return super().forward(**{**rest, "inputs_embeds": embeddings})


class GotForCausalLM(Qwen2ForCausalLM):
    config_class = GotConfig

    def __init__(self, config: GotConfig) -> None:
        super().__init__(config)
        self.model = GotDecoder(config)
        self.post_init()

    # generate() passes only the inputs that it finds in this signature.
    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        images: Sequence[torch.Tensor] | None = None,
        **rest: Any,
    ) -> Any:
        return super().forward(input_ids, attention_mask, position_ids, images=images, **rest)
