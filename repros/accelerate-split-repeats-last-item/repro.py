"""With fewer items than ranks, the last item is handed out again (huggingface/accelerate#4053)."""

from typing import Any

import numpy as np
import torch
from accelerate import PartialState, debug_launcher
from accelerate.utils import gather_object
from datasets import Dataset

import repro_probe as probe

RANKS = probe.params["ranks"]
ITEMS = list(range(1, probe.params["items"] + 1))
WANTED = [share.tolist() for share in np.array_split(ITEMS, RANKS)]


def shares_of(inputs: Any, padding: bool) -> list[list[int]]:
    with PartialState(cpu=True).split_between_processes(inputs, apply_padding=padding) as share:
        items = share["item"] if isinstance(share, dict | Dataset) else share
        return gather_object([[int(item) for item in items]])


def split() -> None:
    for inputs in (ITEMS, torch.tensor(ITEMS), {"item": ITEMS}, Dataset.from_dict({"item": ITEMS})):
        shares = shares_of(inputs, padding=False)
        items = [item for share in shares for item in share]
        detail = f"a {type(inputs).__name__} is split into {shares}"
        probe.check("no item goes to two ranks", len(set(items)) == len(items), detail)
        probe.check("the shares equal numpy's", shares == WANTED, detail)

    if len(ITEMS) < RANKS:  # the fix must not lose what is left over where there are more
        more = list(range(2 * RANKS + 1))
        shares = shares_of(more, padding=False)
        wanted = [share.tolist() for share in np.array_split(more, RANKS)]
        probe.check(
            "the shares equal numpy's", shares == wanted, f"{len(more)} items are split into {shares}"
        )

    for inputs in (ITEMS, Dataset.from_dict({"item": ITEMS})):
        shares = shares_of(inputs, padding=True)
        padded = [share + ITEMS[-1:] * (len(WANTED[0]) - len(share)) for share in WANTED]
        probe.check("padding makes the shares equally long", shares == padded, f"{shares} != {padded}")


debug_launcher(split, num_processes=RANKS)
