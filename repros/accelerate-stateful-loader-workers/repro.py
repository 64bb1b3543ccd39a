"""A stateful dataloader with workers raises KeyError on several ranks (huggingface/accelerate#3110)."""

from collections.abc import Iterator
from copy import deepcopy

from accelerate import Accelerator, DataLoaderConfiguration, debug_launcher
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import repro_probe as probe

RANKS, WORKERS = probe.params["ranks"], probe.params["workers"]
STEPS, SAVED_AFTER = 6, 2
BATCHES = [[2 * number, 2 * number + 1] for number in range(STEPS * RANKS)]


class Stream(IterableDataset):
    def __iter__(self) -> Iterator[int]:
        worker = get_worker_info()
        for batch in BATCHES[worker.id :: WORKERS] if worker else BATCHES:
            yield from batch


def train() -> None:
    accelerator = Accelerator(dataloader_config=DataLoaderConfiguration(use_stateful_dataloader=True))
    wanted = BATCHES[accelerator.process_index :: RANKS]

    loader = accelerator.prepare(DataLoader(Stream(), batch_size=2, num_workers=WORKERS))
    got, states = [], []
    for batch in loader:
        got.append(batch.tolist())
        states.append(deepcopy(loader.state_dict()))
    probe.check("each rank gets its batches", got == wanted, f"{got} != {wanted}")

    loader = accelerator.prepare(DataLoader(Stream(), batch_size=2, num_workers=WORKERS))
    loader.load_state_dict(states[SAVED_AFTER - 1])
    got, wanted = [batch.tolist() for batch in loader], wanted[SAVED_AFTER:]
    probe.check("a resumed loader goes on with the next batch", got == wanted, f"{got} != {wanted}")


debug_launcher(train, num_processes=RANKS)
