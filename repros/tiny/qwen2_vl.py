"""transformers' own Qwen2-VL classes (4.45 to 4.51), with a byte-level vocabulary and random weights."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    Qwen2TokenizerFast,
    Qwen2VLConfig,
    Qwen2VLForConditionalGeneration,
    Qwen2VLImageProcessor,
    Qwen2VLProcessor,
)

START, PAD, END = "<|vision_start|>", "<|image_pad|>", "<|vision_end|>"
IMAGE = START + PAD + END
PIXELS_PER_TOKEN = 28

_CHAT_TEMPLATE = (
    "{% for turn in messages %}"
    "{{ '<|im_start|>' + turn.role + '\\n' }}"
    "{% for part in ([{'text': turn.content}] if turn.content is string else turn.content) %}"
    "{{ '" + IMAGE + "' if part.type == 'image' else part.text }}"
    "{% endfor %}"
    "{{ '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


def processor(max_image_tokens: int = 16384) -> Qwen2VLProcessor:
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, merges=[]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    tokenizer = Qwen2TokenizerFast(
        tokenizer_object=core,
        unk_token=None,
        pad_token="<|endoftext|>",
        eos_token="<|im_end|>",
        additional_special_tokens=["<|im_start|>", START, END, PAD, "<|video_pad|>"],
        chat_template=_CHAT_TEMPLATE,
    )
    area = PIXELS_PER_TOKEN**2
    images = Qwen2VLImageProcessor(min_pixels=4 * area, max_pixels=max_image_tokens * area)
    return Qwen2VLProcessor(images, tokenizer, chat_template=_CHAT_TEMPLATE)


def model(tokenizer: Qwen2TokenizerFast, seed: int, head_size: int = 16) -> Qwen2VLForConditionalGeneration:
    token = tokenizer.convert_tokens_to_ids
    width, sixteenth = 4 * head_size, head_size // 16
    config = Qwen2VLConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        # Weights this large make a wrong position or pixel show in the logits.
        initializer_range=0.2,
        rope_theta=10_000.0,
        rope_scaling={"type": "mrope", "mrope_section": [2 * sixteenth, 3 * sixteenth, 3 * sixteenth]},
        vision_config={
            "depth": 1,
            "embed_dim": head_size,
            "hidden_size": width,
            "num_heads": 1,
            "in_chans": 3,
        },
        bos_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        image_token_id=token(PAD),
        video_token_id=token("<|video_pad|>"),
        vision_start_token_id=token(START),
        vision_end_token_id=token(END),
    )
    torch.manual_seed(seed)
    return Qwen2VLForConditionalGeneration(config).eval()
