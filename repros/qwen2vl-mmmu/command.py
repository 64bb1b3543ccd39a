"""The report's `lm_eval` command line."""

from typing import Any

MODELS = {"vllm": "vllm-vlm", "transformers": "hf-multimodal"}
ANSWER_TOKENS = {"tiny": 6, "full": 512}


def arguments(params: dict[str, Any], gpus: int) -> list[str]:
    tiny = params["scale"] == "tiny"
    model = {"pretrained": params["model.path"], "dtype": params["dtype"], "max_images": params["max_images"]}
    words = ["--model", MODELS[params["backend"]], "--batch_size", str(params["batch_size"])]
    if params["backend"] == "vllm":
        model |= {
            "tensor_parallel_size": max(gpus, 1),
            "gpu_memory_utilization": 0.8,
            "max_model_len": params["max_model_len"],
        }
        if tiny:
            # By default vLLM sets gigabytes aside for its cache, however small the model.
            blocks = params["max_model_len"] // 16 + 1
            model |= {"num_gpu_blocks_override": blocks, "swap_space": 0, "enforce_eager": True}
    else:
        model["max_length"] = params["max_model_len"]
        words += ["--device", "cuda" if gpus else "cpu"]
    words += ["--model_args", ",".join(f"{name}={value}" for name, value in model.items())]
    words += ["--tasks", "mmmu_val_art" if tiny else "mmmu_val", "--trust_remote_code"]
    if tiny:
        words += ["--gen_kwargs", f"max_gen_toks={ANSWER_TOKENS['tiny']}"]
    if params["apply_chat_template"]:
        words.append("--apply_chat_template")
    return words
