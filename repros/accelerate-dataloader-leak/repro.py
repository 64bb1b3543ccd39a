"""A dataloader that is left early is never freed (huggingface/accelerate#3391)."""

from itertools import islice

import torch
from accelerate import Accelerator
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader

import repro_probe as probe

ROWS = torch.arange(32768).view(4, -1)
STEPS = None if probe.params["read_to_end"] else 1

accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)


def read_and_drop() -> list[torch.Tensor]:
    batches = list(islice(accelerator.prepare(DataLoader(ROWS.clone())), STEPS))
    dispatching = prepare_data_loader(
        DataLoader(ROWS.clone()), accelerator.device, put_on_device=True, dispatch_batches=True
    )
    list(islice(dispatching, STEPS))
    accelerator.free_memory()
    return batches


# Accelerate holds a loader to know where it ends, also after an evaluation within the loop.
training, evaluation = accelerator.prepare(DataLoader(ROWS), DataLoader(ROWS))
synced = []
for _ in training:
    with accelerator.accumulate():
        synced.append(accelerator.sync_gradients)
    list(evaluation)
probe.check(
    "gradients are synced every third step and at the end", synced == [False, False, True, True], f"{synced}"
)
probe.check("the batches equal the rows", torch.cat(read_and_drop()).equal(ROWS[:STEPS]))

probe.measure("batches/s", lambda: len(read_and_drop()))
