"""A seeded random LLaVA on disk. Its images take as many tokens as the real one's."""

import json
from pathlib import Path

import torch
from prompts import WORDS
from reference import Llava
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import (
    CLIPImageProcessor,
    CLIPVisionConfig,
    CLIPVisionModel,
    LlamaConfig,
    LlamaTokenizerFast,
    LlavaProcessor,
)

SIDE = 336


def write(model: str, seed: int) -> str:
    # SGLang takes a model for LLaVA if its path says so.
    folder = Path(model).resolve()
    vocabulary = {word: index for index, word in enumerate(["<unk>", "<s>", "</s>", *WORDS])}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer = LlamaTokenizerFast(tokenizer_object=core, additional_special_tokens=["<image>"])
    LlavaProcessor(CLIPImageProcessor(size=SIDE, crop_size=SIDE), tokenizer).save_pretrained(folder)

    torch.manual_seed(seed)
    shape = {"intermediate_size": 32, "num_attention_heads": 1}
    clip = CLIPVisionConfig(hidden_size=16, num_hidden_layers=1, image_size=SIDE, patch_size=14, **shape)
    CLIPVisionModel(clip).save_pretrained(folder / "clip")
    tiling = {
        "image_aspect_ratio": "anyres",
        "mm_patch_merge_type": "spatial_unpad",
        "image_grid_pinpoints": [[SIDE * x, SIDE * y] for x, y in ((1, 2), (2, 1), (2, 2), (3, 1), (1, 3))],
    }
    config = LlamaConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=2,
        max_position_embeddings=4096,
        # Weights this large make the answers depend on the image.
        initializer_range=0.2,
        image_token_index=len(vocabulary),
        mm_hidden_size=clip.hidden_size,
        mm_vision_tower=str(folder / "clip"),
        mm_vision_select_layer=-1,
        mm_vision_select_feature="patch",
        **shape,
        **(tiling if model == "llava-v1.6" else {"image_aspect_ratio": "pad"}),
    )
    Llava(config).half().save_pretrained(folder)
    names = {"model_type": "llava", "architectures": ["LlavaLlamaForCausalLM"]}
    (folder / "config.json").write_text(json.dumps({**config.to_diff_dict(), **names}))
    return str(folder)
