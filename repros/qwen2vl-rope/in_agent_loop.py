"""The newest verl, whose dataset only hands on messages. The agent loop makes the sample of them."""

from importlib.resources import files
from typing import Any

import torch
from checks import PAD, POSITIONS, one_pad_each
from omegaconf import OmegaConf
from torchdata.stateful_dataloader import StatefulDataLoader
from verl import DataProto
from verl.experimental.agent_loop import AgentLoopWorker
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn
from verl.utils.ray_utils import get_event_loop
from verl.workers.rollout.replica import TokenOutput

import repro_probe as probe

Rows = tuple[RLHFDataset, AgentLoopWorker]


class Server:
    """Stands in for the rollout server. Its answer is one token, whose id is the request's number."""

    def __init__(self) -> None:
        self.requests: list[dict[str, Any]] = []

    async def generate(self, **request: Any) -> TokenOutput:
        self.requests.append(request)
        return TokenOutput(token_ids=[len(self.requests) - 1])


class Loader:
    def __init__(self, processor: Any, model_config: Any) -> None:
        # verl looks this token up for every Qwen. A small checkpoint lacks it, and no prompt then holds it.
        processor.tokenizer.add_tokens("<|im_end|>", special_tokens=True)
        processor.save_pretrained("model")
        model_config.save_pretrained("model")
        self.pad = processor.tokenizer.convert_tokens_to_ids(PAD)
        self.server = Server()

    def dataset(self, file: str, has_images: bool, limit: int, truncation: str) -> Rows:
        config = OmegaConf.load(files("verl") / "trainer/config/_generated_ppo_trainer.yaml")
        config.data.update(max_prompt_length=limit, truncation=truncation, max_response_length=1)
        config.actor_rollout_ref.model.path = "model"
        config.actor_rollout_ref.rollout.name = "vllm"
        worker = AgentLoopWorker(config, self.server)
        return RLHFDataset(file, worker.tokenizer, config.data, worker.processor), worker

    def batches(self, rows: Rows, workers: int) -> list[dict[str, Any]]:
        dataset, worker = rows
        loader = StatefulDataLoader(dataset, batch_size=2, num_workers=workers, collate_fn=collate_fn)
        return [self._first_prompt(self._roll_out(worker, batch)) for batch in loader]

    def first_sample(self, rows: Rows) -> Any:
        dataset, worker = rows
        return self._roll_out(worker, collate_fn([dataset[0]]))

    def _roll_out(self, worker: AgentLoopWorker, batch: dict[str, Any]) -> DataProto:
        self.server.requests.clear()
        rollout = worker.generate_sequences(DataProto.from_single_dict(batch))
        return get_event_loop().run_until_complete(rollout)

    def _first_prompt(self, output: DataProto) -> dict[str, Any]:
        """Without its answer, and in the form that the report's dataset gave it."""
        sample = output[0]
        request = self.server.requests[sample.batch["responses"][0]]
        inputs = sample.non_tensor_batch["multi_modal_inputs"]
        mask, positions = (sample.batch[name][..., :-1] for name in ("attention_mask", "position_ids"))
        # A row that counts the tokens now comes before the three of the rope index.
        counted, positions = positions[0][mask.bool()], positions[1:]
        probe.check(POSITIONS, counted.tolist() == list(range(len(counted))), "the first row miscounts")
        if not request["image_data"] and torch.equal(positions, positions[0].expand(3, -1)):
            positions = positions[0]
        first = {
            "index": sample.non_tensor_batch["index"],
            "input_ids": sample.batch["input_ids"][:-1],
            "attention_mask": mask,
            "position_ids": positions,
            "multi_modal_inputs": {name: inputs.get(name) for name in ("pixel_values", "image_grid_thw")},
            "raw_prompt_ids": one_pad_each(request["prompt_ids"], self.pad),
            "multi_modal_data": {"image": request["image_data"] or []},
        }
        return {name: each[None] if torch.is_tensor(each) else [each] for name, each in first.items()}
