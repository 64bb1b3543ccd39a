"""The report's `megatron rlhf` options. The tiny scale parses them, and the full scale runs them."""

from pathlib import Path

from repro_workloads.swift_names import is_release_3

import repro_probe as probe

DATASET = "train.jsonl"

_OPTIONS = {
    "rlhf_type": "grpo",
    "use_hf": True,
    "load_safetensors": True,
    "save_safetensors": True,
    "finetune": True,
    "no_save_optim": True,
    "no_save_rng": True,
    # The trainer.
    "fp8_format": "e4m3",
    "fp8_param_gather": True,
    "tensor_model_parallel_size": 2,
    "pipeline_model_parallel_size": 2,
    "context_parallel_size": 1,
    "attention_backend": "flash",
    "recompute_granularity": "selective",
    "padding_free": True,
    "global_batch_size": 64,
    "micro_batch_size": 1,
    "max_length": 2048,
    "max_epochs": 1,
    "lr": 1e-6,
    "num_workers": 8,
    "dataset_num_proc": 8,
    # The rollout engine.
    "use_vllm": True,
    "vllm_mode": "colocate",
    "vllm_gpu_memory_utilization": 0.3,
    "vllm_max_model_len": 4096,
    "offload_model": True,
    "offload_optimizer": True,
    "offload_bridge": False,
    # GRPO.
    "loss_type": "grpo",
    "steps_per_generation": 1,
    "num_generations": 4,
    "max_completion_length": 2048,
    "temperature": 1.0,
    "beta": 0.001,
    "epsilon": 0.2,
    "epsilon_high": 0.2,
    "importance_sampling_level": "token",
    "dynamic_sample": False,
    "overlong_filter": True,
    "log_completions": True,
    "log_interval": 1,
    "eval_interval": 1000,
    "save_interval": 1000,
    # The report has private data and rewards, logs to wandb, and asks for 100 steps but fails in the first.
    "dataset": DATASET,
    "reward_funcs": "repetition",
    "external_plugins": Path(__file__).with_name("checked_trainer.py"),
    "train_iters": 2,
}

# What ms-swift 4 calls them. It tells a checkpoint's format by itself.
_IN_RELEASE_4 = {
    "ref_load": "ref_model",
    "max_epochs": "num_train_epochs",
    "num_workers": "dataloader_num_workers",
    "log_interval": "logging_steps",
    "eval_interval": "eval_steps",
    "save_interval": "save_steps",
}


def options(model: str) -> list[str]:
    chosen = {name: probe.params[name] for name in ("fp8_recipe", "sleep_level")}
    everything = {"model": model, "ref_load": model, "seed": probe.seed, **chosen, **_OPTIONS}
    if not is_release_3():
        del everything["load_safetensors"]
        everything = {_IN_RELEASE_4.get(name, name): value for name, value in everything.items()}
    return [word for name, value in everything.items() for word in (f"--{name}", str(value))]
