"""A rank with only padding skips a gather that the others wait in (huggingface/trl#4041)."""

import multiprocessing
import os
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from tokenizers import Tokenizer, models
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

import repro_probe as probe

QUANTILE = 0.6
LENGTHS = [13, probe.params["tokens"]]
ENTROPIES = np.random.default_rng(probe.seed).random((len(LENGTHS), 1, 16), dtype=np.float32)
MASKS = np.arange(16) < np.reshape(LENGTHS, (-1, 1, 1))
WANTED = MASKS & (np.quantile(ENTROPIES[MASKS], QUANTILE) <= ENTROPIES)


def run(rank: int) -> None:
    store = (Path.cwd() / "store").as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=len(LENGTHS))
    sizes = LlamaConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
    vocabulary = Tokenizer(models.WordLevel({"end": 0}, unk_token="end"))
    trainer = GRPOTrainer(
        LlamaForCausalLM(sizes),
        reward_funcs=lambda completions, **_: list(map(len, completions)),
        args=GRPOConfig(use_cpu=True, bf16=False, report_to="none", top_entropy_quantile=1 - QUANTILE),
        train_dataset=Dataset.from_dict({"prompt": ["end"]}),
        processing_class=PreTrainedTokenizerFast(tokenizer_object=vocabulary, eos_token="end"),
    )
    entropies, mask = torch.tensor(ENTROPIES[rank]), torch.tensor(MASKS[rank]).int()

    got = trainer.get_high_entropy_mask(entropies, mask, QUANTILE)
    torch.distributed.barrier()
    detail = f"{got.int().tolist()} != {WANTED[rank].astype(int).tolist()}"
    probe.check(
        "the mask keeps the top entropies of all ranks", got.tolist() == WANTED[rank].tolist(), detail
    )
    none = trainer.get_high_entropy_mask(entropies, mask * 0, QUANTILE)
    probe.check("the mask keeps the top entropies of all ranks", not none.any(), "all ranks are padding")


# A launcher would start each rank afresh. Forks share the imports, so the timeout can be short.
os.environ.update(WORLD_SIZE=str(len(LENGTHS)), LOCAL_WORLD_SIZE=str(len(LENGTHS)), MASTER_ADDR="127.0.0.1")
ranks = []
for rank in range(len(LENGTHS)):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    ranks.append(multiprocessing.get_context("fork").Process(target=run, args=[rank]))
    ranks[-1].start()
for process in ranks:
    process.join()
