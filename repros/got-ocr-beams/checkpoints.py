"""What `swift infer --adapters` loads: a LoRA adapter that names its base checkpoint."""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import modeling_stand_in
import torch
import transformers
from checks import END_OF_TEXT, END_OF_TURN, IMAGE_PAD, NATIVE, QUERIES, Checkpoint, chat, plain_model
from huggingface_hub import snapshot_download
from peft import LoraConfig, get_peft_model
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

import repro_probe as probe

# So few that answers repeat words, and that a stop word is often among a step's candidates.
WORDS = [f" {consonant}{vowel}" for consonant in "bdfgkl" for vowel in "aeiou"]
MARKERS = ["<|im_start|>", END_OF_TURN, "<img>", "</img>", IMAGE_PAD]


def published(path: str) -> Checkpoint:
    """The report's adapter is private, so this one is untrained: it changes no answer."""
    # The authors' class predates transformers 4.57, whose cache has other names for these two.
    transformers.Cache.seen_tokens = property(lambda cache: cache.get_seq_length())
    transformers.Cache.get_max_length = lambda cache: None
    base = Path(path if Path(path).is_dir() else snapshot_download(path))
    return _with_adapter(base, plain_model(base), random=False)


def tiny(width: int, layers: int, end_for: str | None = None) -> Checkpoint:
    """Its answers run to the token limit, unless it ends its turn where it would say the word `end_for`."""
    base, tokenizer = Path(tempfile.mkdtemp(prefix="base", dir=Path.cwd())), _tokenizer()
    decoder = {
        "vocab_size": len(tokenizer),
        "hidden_size": width,
        "intermediate_size": 64,
        "num_hidden_layers": layers,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        # Weights this large let both the image and the last words decide the next.
        "initializer_range": 1.5 / width**0.5,
        "eos_token_id": tokenizer.eos_token_id,
    }
    torch.manual_seed(probe.seed)
    model = (_native if NATIVE else _remote)(base, tokenizer, decoder)
    head, spoken = model.lm_head.weight.data, tokenizer.convert_tokens_to_ids(WORDS)
    head[[token for token in range(len(tokenizer)) if token not in spoken]] = 0
    if end_for:
        pair = tokenizer.convert_tokens_to_ids([f" {end_for}", END_OF_TURN])
        head[pair] = head[pair[::-1]]
    model.save_pretrained(base)
    return _with_adapter(base, model, random=True)


def _tokenizer() -> Any:
    """Splits the prompt into as many tokens as Qwen's tokenizer does."""
    split = pre_tokenizers.Split(Regex(r" ?\w+| +(?= \w)|\W"), "isolated")
    pieces = [piece for query in QUERIES for piece, _ in split.pre_tokenize_str(chat(query, image=False))]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(["?", *WORDS, *pieces]))}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    core.pre_tokenizer, core.decoder = split, decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        eos_token=END_OF_TEXT,
        pad_token=END_OF_TEXT,
        additional_special_tokens=MARKERS,
        model_input_names=["input_ids", "attention_mask"],
    )


def _remote(base: Path, tokenizer: Any, decoder: dict[str, Any]) -> Any:
    tokenizer.save_pretrained(base)
    shutil.copy(modeling_stand_in.__file__, base)
    classes = {"AutoConfig": "modeling_stand_in.GotConfig", "AutoModel": "modeling_stand_in.GotForCausalLM"}
    pad = tokenizer.convert_tokens_to_ids(IMAGE_PAD)
    config = modeling_stand_in.GotConfig(**decoder, im_patch_token=pad, auto_map=classes)
    return modeling_stand_in.GotForCausalLM(config)


def _native(base: Path, tokenizer: Any, decoder: dict[str, Any]) -> Any:
    images = transformers.GotOcr2ImageProcessor(size={"height": 64, "width": 64})
    transformers.GotOcr2Processor(images, tokenizer).save_pretrained(base)
    sizes = {"image_size": 64, "patch_size": 1, "hidden_size": 8, "output_channels": 4, "mlp_dim": 8}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 1, "window_size": 4, "global_attn_indexes": []}
    config = transformers.GotOcr2Config(
        vision_config={**sizes, **layers, "initializer_range": 0.2},
        text_config=decoder,
        image_token_index=tokenizer.convert_tokens_to_ids(IMAGE_PAD),
        tie_word_embeddings=False,
    )
    return transformers.GotOcr2ForConditionalGeneration(config)


def _with_adapter(base: Path, model: Any, random: bool) -> Checkpoint:
    adapter = Path(tempfile.mkdtemp(prefix="adapter", dir=Path.cwd()))
    targets = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    lora = LoraConfig(task_type="CAUSAL_LM", r=32, target_modules=targets, init_lora_weights=not random)
    get_peft_model(model, lora).save_pretrained(adapter, save_embedding_layers=False)
    kind = "got_ocr2_hf" if NATIVE else "got_ocr2"
    training = {"model": str(base), "model_type": kind, "template": kind, "train_type": "lora"}
    # ms-swift 4 ignores the model type of an adapter that does not say which release trained it.
    training["swift_version"] = version("ms-swift")
    (adapter / "args.json").write_text(json.dumps({**training, "use_chat_template": True}))
    return Checkpoint(base, adapter)
