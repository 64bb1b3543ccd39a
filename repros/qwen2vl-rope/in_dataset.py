"""The report's verl, whose dataset tokenises a prompt, cuts it and gives it positions."""

from typing import Any

from torchdata.stateful_dataloader import StatefulDataLoader
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn


class Loader:
    def __init__(self, processor: Any, model_config: Any) -> None:
        self.processor = processor

    def dataset(self, file: str, has_images: bool, limit: int, truncation: str) -> RLHFDataset:
        options = {"max_prompt_length": limit, "truncation": truncation}
        return RLHFDataset(file, self.processor.tokenizer, self.processor if has_images else None, **options)

    def batches(self, rows: RLHFDataset, workers: int) -> list[dict[str, Any]]:
        return list(StatefulDataLoader(rows, batch_size=2, num_workers=workers, collate_fn=collate_fn))

    def first_sample(self, rows: RLHFDataset) -> Any:
        return rows[0]
