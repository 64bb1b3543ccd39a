"""An ms-swift plugin for the full scale: every rank checks its engine after every sync."""

from typing import Any

import torch.distributed as dist
from checks import checked_sync
from swift.megatron.trainers.rollout_mixin import MegatronRolloutMixin

import repro_probe as probe

sync = MegatronRolloutMixin._move_model_to_vllm


def sync_and_check(trainer: Any) -> None:
    weights = checked_sync(trainer, lambda: sync(trainer), f"rank {dist.get_rank()}, step {trainer._step}")
    if trainer._step == 0:
        measure(trainer, sum(tensor.numel() for tensor in weights.values()) / 1e6)


def measure(trainer: Any, millions: float) -> None:
    """A sync needs every rank, so the others follow rank 0 for as long as it measures."""

    def together(more: bool) -> bool:
        order = [more]
        dist.broadcast_object_list(order, src=0)
        if order[0]:
            sync(trainer)
        return order[0]

    if dist.get_rank() == 0:
        probe.measure("Mparams/s", lambda: together(True) * millions)
    while together(False):
        pass


MegatronRolloutMixin._move_model_to_vllm = sync_and_check
