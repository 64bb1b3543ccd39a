"""Prompts that are too long with their tools pass the length filter (verl-project/verl#3936)."""

from importlib.resources import files

from datasets import Dataset
from omegaconf import OmegaConf
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from verl.utils.dataset.rl_dataset import RLHFDataset

import repro_probe as probe

LIMIT = 48
DESCRIPTION = "Looks a word up in the dictionary"
TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool.function.description }} {% endfor %}"
    "{{ messages[0].content }}{{ ' assistant' if add_generation_prompt }}"
)
TOOLS = [
    {
        "class_name": "verl.tools.base_tool.BaseTool",
        "config": {"type": "native"},
        "tool_schema": {
            "type": "function",
            "function": {"name": f"tool{number}", "description": DESCRIPTION},
        },
    }
    for number in range(probe.params["tools"])
]

core = Tokenizer(models.WordLevel({"word": 0}, unk_token="word"))
core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="word", chat_template=TEMPLATE)
rows = [{"prompt": [{"role": "user", "content": "why " * words}], "words": words} for words in range(1, 64)]
Dataset.from_list(rows).to_parquet("prompts.parquet")

# The trainer's own defaults, with the tools where a user names them.
config = OmegaConf.load(files("verl") / "trainer/config/_generated_ppo_trainer.yaml")
config.data.update(max_prompt_length=LIMIT, filter_overlong_prompts=True)
if TOOLS:
    OmegaConf.save({"tools": TOOLS}, "tools.yaml")
    config.actor_rollout_ref.rollout.multi_turn.tool_config_path = "tools.yaml"

dataset = RLHFDataset("prompts.parquet", tokenizer, config.data)
kept = {dataset[index]["words"] for index in range(len(dataset))}
room = LIMIT - len(TOOLS) * len(DESCRIPTION.split()) - len(["assistant"])
fitting = set(range(1, room + 1))
probe.check("every prompt that is kept fits", kept <= fitting, f"{len(kept - fitting)} are too long")
probe.check("every prompt that fits is kept", kept >= fitting, f"{len(fitting - kept)} are dropped")

probe.measure("prompts/s", lambda: len([dataset[0] for _ in range(10)]))
