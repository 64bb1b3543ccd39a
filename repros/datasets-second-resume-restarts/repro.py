"""A stream that is resumed twice starts over (huggingface/datasets#8308)."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import IterableDataset, load_dataset
from torchdata.stateful_dataloader import StatefulDataLoader

import repro_probe as probe

ROWS = [str(number) for number in range(30)]
ROWS_IN_A_FILE, ROWS_IN_A_RUN = 10, 4

for start in range(0, len(ROWS), ROWS_IN_A_FILE):
    Path(f"{start:02}.txt").write_text("\n".join(ROWS[start : start + ROWS_IN_A_FILE]))


def stream() -> IterableDataset:
    return load_dataset("text", data_files="*.txt", split="train", streaming=True)


def stream_in_a_worker() -> StatefulDataLoader:
    return StatefulDataLoader(stream(), batch_size=None, num_workers=1)


def read_with_resumes(build: Callable[[], Any]) -> list[str]:
    source = build()
    rows = []
    for _ in range(probe.params["resumes"]):
        rows += [row["text"] for row in islice(source, ROWS_IN_A_RUN)]
        state = source.state_dict()
        source = build()
        source.load_state_dict(state)
    return rows + [row["text"] for row in source]


for build in (stream, stream_in_a_worker):
    rows = read_with_resumes(build)
    detail = f"{build.__name__} gives {' '.join(rows)}"
    probe.check("no row comes twice", len(set(rows)) == len(rows), detail)
    probe.check("the rows equal the files", rows == ROWS, detail)

probe.measure("rows/s", lambda: len(read_with_resumes(stream)))
