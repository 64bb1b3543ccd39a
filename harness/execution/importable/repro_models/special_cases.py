"""What the general rules cannot know, by model type. Keys of a config are dotted paths."""

from __future__ import annotations

from repro_models import Section

# For every source.

# Sizes that keep their ratio to another size. Without another, they stay as they are.
FOLLOWS: dict[str, dict[str, str | None]] = {
    "dots3_note_audio_encoder": {"adapter_input_size": "hidden_size"},
    "emu3_vqgan": {"hidden_size": "base_channels"},
    "gemma3n_vision": {"hidden_size": None},
    "gemma4_unified_vision": {"output_proj_dims": "mm_embed_dim"},
    "hrm_text": {"num_hidden_layers": "num_layers_per_stack"},
    "kosmos_2_5_vision_model": {"patch_embed_hidden_size": None},
    "llama4_vision_model": {"intermediate_size": "hidden_size"},
    "mllama_vision_model": {"vision_output_dim": "hidden_size"},
    "muse_glimmer": {"out_hidden_size": "vision_config.hidden_size"},
    "muse_spark": {"out_hidden_size": "vision_config.hidden_size"},
    "ovis2": {"hidden_size": "text_config.hidden_size"},
    "pix2struct_vision_model": {"patch_embed_hidden_size": None},
    "wavtokenizer_encoder": {"codebook_dim": "hidden_size"},
    "zamba2": {"attention_hidden_size": "hidden_size", "mamba_headdim": "hidden_size", "n_mamba_heads": None},
}

# Values of a tiny model.
TINY: dict[str, Section] = {
    "dory": {
        "layer_types": ["sliding_attention", "mlp", "full_attention", "mlp", "sliding_attention", "mlp"],
        "num_hidden_layers": 6,
        **dict.fromkeys(("n_input_layers", "n_recurrent_layers", "n_output_layers"), 2),
    },
    "florence_vision": {
        "embed_dim": [32, 64, 128, 256],
        "num_heads": [1, 2, 4, 8],
        "num_groups": [1, 2, 4, 8],
    },
    "inkling2_loop_text": {"n_layers_per_attn_res_block": 1},
    "kolibri1_1": {"index_num_heads": 2},
    "vibevoice_acoustic_tokenizer_encoder": {"num_filters": 4},
    "xlstm": {"hidden_size": 512, "embedding_dim": 512},
    "zamba": {
        **{"hidden_size": 256, "attention_hidden_size": 512, "attention_head_dim": 128},
        **{"num_hidden_layers": 4, "layers_block_type": ["mamba", "mamba", "hybrid", "hybrid"]},
    },
}

# For a model type, whose default config is often not one that runs.

ARGUMENTS: dict[str, Section] = {
    "gemma4": {"vision_config": {}},
    "gemma4_unified": {"vision_config": {}},
}

_ROPE = {"rope_type": "default", "rope_theta": 10000.0}
_CODES = range(64)
DEFAULTS: dict[str, Section] = {
    "apertus1p5": {
        **{"image_token_offset": 131272, "vision_config.codebook_size": 256},
        **{"audio_token_offset": 131528, "audio_config.codebook_size": 256},
    },
    "aria": {"vision_config.image_size": 980, "vision_config.patch_size": 14},
    "aya_vision": {"vision_config.image_size": 364},
    "bamba": {"attn_layer_indices": [9, 18, 27]},
    "chameleon": {
        "image_token_id": 4,
        "vq_config.num_embeddings": len(_CODES),
        "vocabulary_map": {
            "<image>": 4,
            **{f"IMGIMG{'ABCDEFGH'[code // 10]}{'ABCDEFGHIJ'[code % 10]}Z": 400 + code for code in _CODES},
        },
    },
    "cohere_compass_text": {"rope_parameters": {"full_attention": _ROPE}},
    "dbrx": {"attn_config.rope_theta": 10000.0, "attn_config.clip_qkv": 8.0},
    "deepseek_ocr2": {
        "vision_config.encoder_config.hidden_size": 896,
        "vision_config.encoder_config.num_attention_heads": 14,
        "text_config.mlp_layer_types": ["dense"] + ["sparse"] * 31,
    },
    "diffusion_gemma_text": {"top_k_experts": 2, "moe_intermediate_size": 704},
    "emu3": {
        "image_token_id": 4,
        "vq_config.codebook_size": len(_CODES),
        "vocabulary_map": {
            "<image>": 4,
            "<|extra_200|>": 5,
            **{f"<|visual token {code:06}|>": 400 + code for code in _CODES},
        },
    },
    "exaone4_5_vision": {"hidden_size": 2048, "num_heads": 32},
    "gemma3": {"vision_config.image_size": 448, "vision_config.patch_size": 14},
    "glm4v_moe_text": {"head_dim": 128},
    "glm4v_text": {"rope_parameters.partial_rotary_factor": 0.5},
    "granite4_vision": {
        "vision_config.image_size": 336,
        "vision_config.patch_size": 14,
        "downsample_rate": "4/8",
        "deepstack_layer_map": [[-1, 0]],
    },
    "granitemoehybrid": {"layer_types": (["mamba"] * 7 + ["attention"]) * 4},
    "hunyuan_vl_text": {"rope_parameters.mrope_section": [16, 16, 16, 16]},
    "hyperclovax_vision_v2": {"vision_config.hidden_size": 1280},
    "idefics3": {"vision_config.image_size": 364, "vision_config.patch_size": 14},
    "janus": {"vision_config.projection_dim": 4096},
    "lfm2_moe": {"layer_types": ["conv", "conv", "full_attention", "conv"] * 8},
    "llama4_vision_model": {"hidden_size": 1408, "vision_output_dim": 4096},
    "ovis2": {"hidden_size": 4096, "vocab_size": 151936},
    "qwen2_5_omni_thinker": {"vision_start_token_id": 151652, "vision_config.hidden_size": 1280},
    "qwen2_5_vl": {"vision_config.hidden_size": 1280},
    "qwen2_vl": {"vision_config.hidden_size": 8192, "vision_config.in_chans": 3},  # SGLang reads the last
    "qwen3_omni_moe_thinker": {"vision_start_token_id": 151652},
    "qwen4_exp_text": {
        **{"indexer_n_heads": 4, "indexer_kv_heads": 1, "indexer_head_dim": 256},
        **{"indexer_budget": 2048, "indexer_compress_ratio": 4},
    },
    "smolvlm": {"vision_config.image_size": 384, "vision_config.patch_size": 16},
    "step3p5": {"sliding_window": 512},
    "t5gemma2_encoder": {"vision_config.image_size": 448, "vision_config.patch_size": 14},
    "xmod": {"default_language": "en_XX"},
}

_MROPE = {"rope_scaling": {"rope_type": "default", "mrope_section": [16, 24, 24]}}
_QWEN_VL = {
    **_MROPE,
    **{"vision_start_token_id": 151652, "vision_end_token_id": 151653},
    **{"image_token_id": 151655, "video_token_id": 151656},
}
_INTERLEAVED = {
    "rope_scaling": {"rope_type": "default", "mrope_section": [24, 20, 20], "mrope_interleaved": True}
}
DEFAULTS_BEFORE_5: dict[str, Section] = {
    "glm4v_text": {
        "rope_scaling": {"rope_type": "default", "mrope_section": [8, 12, 12]},
        "partial_rotary_factor": 0.5,
    },
    "jamba": {"use_mamba_kernels": False},
    "mllama_text_model": {"rope_scaling": {"rope_type": "default"}},
    **dict.fromkeys(("qwen2_vl", "qwen2_5_vl"), _QWEN_VL),
    **dict.fromkeys(("qwen2_vl_text", "qwen2_5_vl_text"), _MROPE),
    **dict.fromkeys(("qwen3_vl_text", "qwen3_vl_moe_text"), _INTERLEAVED),
}

# For a source without a processor.

# Where transformers lists none.
PROCESSOR_CLASS = {
    "cosmos3_omni": "Qwen3VLProcessor",
    "glm_ocr": "Glm46VProcessor",
    "glmga": "Glm46VProcessor",
    "qwen2_5_omni_thinker": "Qwen2_5OmniProcessor",
    "qwen3_omni_moe_thinker": "Qwen3OmniMoeProcessor",
}
PART_CLASS = {
    ("internvl", "image_processor"): "GotOcr2ImageProcessor",
    ("nemotron_h_omni", "feature_extractor"): "ParakeetFeatureExtractor",
}

# Settings of the processor and of its parts.
PROCESSOR: dict[str, Section] = {
    "aya_vision": {"img_size": 364},
    "chameleon": {"image_seq_length": 1024},
    "dots3_note": {"temporal_patch_size": 1},
    "emu3": {"min_pixels": 64 * 64},
    "ernie4_5_vl_moe": {"draw_on_frames": False},
    "florence2": {"image_seq_length": 50},
    "llava_onevision1_5": {"temporal_patch_size": 1},
    "step3p7": {"patch_size": 504},  # its name for the side of a tile
    "vipllava": {"vision_feature_select_strategy": "default"},
}

# What stands for an image in a prompt, where the processor's `image_token` does not.
IMAGE_IN_PROMPT = {
    "blip-2": "",
    "florence2": "",
    "fuyu": "",
    "gemma3": "<start_of_image>",
    "hunyuan_vl": "<image_start><image><image_end>",
    "instructblip": "",
    "paligemma": "",
    "qianfan_ocr": "<image>",
}

# How often the prompt must repeat that, in the releases whose processor does not.
IMAGE_REPEATS = {"got_ocr2": 256, "pp_chart2table": 256}
