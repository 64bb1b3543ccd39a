"""`swift sft` and `swift export --merge_lora`, called as their command lines call them."""

from __future__ import annotations

import json
from typing import Any

import repro_probe as probe
from repro_models.loading import Loaded
from repro_workloads.swift_names import is_release_3, swift_api, swift_names
from repro_workloads.training.interface import Job


class Backend:
    def __init__(self, base: Loaded) -> None:
        config = base.model.config
        if not (names := swift_names(config)):
            probe.skip(f"this ms-swift has no model of the architecture {type(base.model).__name__}")
        self.model = {"model": probe.model(), "torch_dtype": probe.params["dtype"], "use_hf": True, **names}
        if swift_api("TEMPLATE_MAPPING", "swift.template")[names["template"]].default_system:
            self.model["system"] = ""  # it may be many times as long as the rows

    def train(self, job: Job) -> None:
        dataset = f"{job.arguments['output_dir']}.jsonl"
        with open(dataset, "w") as file:
            for prompt, answer in job.rows:
                turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
                print(json.dumps({"messages": turns}), file=file)
        tuner = "train_type" if is_release_3() else "tuner_type"
        own = {"lora_rank": job.lora_rank, **job.lora} if job.lora_rank else {}
        own |= {tuner: "lora" if job.lora_rank else "full", "dataset": dataset, "split_dataset_ratio": 0}
        own |= {"add_version": False, "check_model": False}  # the latter would ask ModelScope
        swift_api("sft_main")(_words(self.model | job.arguments | own))

    def merge(self, adapter: str, folder: str) -> None:
        own = {"adapters": adapter, "merge_lora": True, "output_dir": folder}
        swift_api("export_main")(_words(self.model | own))


def _words(options: dict[str, Any]) -> list[str]:
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]
