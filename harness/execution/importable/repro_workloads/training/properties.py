"""What must hold of any model's training. Each returns what is wrong, or nothing."""

from __future__ import annotations

import math
import os
from collections.abc import Callable

import torch

import repro_probe as probe
from repro_workloads.checking import NotPromised
from repro_workloads.training import plain
from repro_workloads.training.interface import loaded_from
from repro_workloads.training.run import Run
from repro_workloads.training.subject import SGD_RATE, SGD_STEPS, Subject

_TOLERANCE = 0.01  # of what training changed; rounding in float32 stays far below it
_LOSS_TOLERANCE = 1e-3
_ROUNDING = 2 * torch.finfo(torch.float32).eps
_CLIP = 0.5  # far below the norm of a random model's gradient
_LORA_RATE = 3e-3  # enough for the adapter to move the logits


def dtype_is_kept(subject: Subject) -> str:
    found = subject.whole.model.get_input_embeddings().weight.dtype
    return "" if found == getattr(torch, subject.params["dtype"]) else f"the weights are {found}"


def loss_is_finite_and_falls(subject: Subject) -> str:
    run = subject.whole
    if len(run.losses) != subject.params["steps"] or not all(map(math.isfinite, run.losses)):
        return f"the losses of {subject.params['steps']} steps are {run.losses}"
    # Each step logs the loss of other rows, so the log may rise by chance.
    with torch.no_grad():
        start, end = (float(plain.loss(each.eval(), run.rows)) for each in (subject.base.model, run.model))
    return "" if end < start else f"over all rows it was {start:.4f}, and is {end:.4f}"


def accumulated_equals_one_batch(subject: Subject) -> str:
    if subject.params["accumulation"] == 1:
        raise NotPromised("nothing is accumulated")
    _require_loss_by_token(subject)
    run = subject.by_sgd()
    if (most := max(len(batch) for step in run.batches for batch in step)) > subject.params["batch_size"]:
        return f"a forward pass took {most} rows, and not {subject.params['batch_size']}"
    if fault := _differs(run, subject.one_batch):
        return fault
    # A wrong divisor may be the same for both, and right on average. These steps differ in their labels.
    run = subject.by_sgd(steps_in_epoch=SGD_STEPS)
    if fault := _differs(run, plain.repeated(run, list(map(run.rows_in, range(SGD_STEPS))), SGD_RATE)):
        return f"with other rows in each step, {fault}"
    clipped = subject.by_sgd(max_grad_norm=_CLIP)
    fault = _differs(clipped, plain.repeated(clipped, [clipped.rows] * SGD_STEPS, SGD_RATE, _CLIP))
    return fault and f"with clipping, {fault}"


def steps_equal_plain_loop(subject: Subject) -> str:
    _require_loss_by_token(subject)
    run = subject.one_batch
    with torch.no_grad():  # on a model that the backend has never touched
        first = float(plain.loss(subject.base.model, run.rows))
    return _losses_differ(run.losses[:1], [first]) or _differs(
        run, plain.repeated(run, [run.rows] * SGD_STEPS, SGD_RATE)
    )


def checkpointing_changes_nothing(subject: Subject) -> str:
    _require_float32(subject)
    if not subject.base.model.supports_gradient_checkpointing:
        raise NotPromised("the architecture does not support it")
    on, off = (subject.by_sgd(dropout=True, gradient_checkpointing=each) for each in (True, False))
    return _differs(on, off) or ("" if on.module_calls > off.module_calls else "no layer was computed again")


def resuming_changes_nothing(subject: Subject) -> str:
    if probe.device != "cpu":  # on a CPU both runs round alike
        _require_float32(subject)
    whole, step = subject.whole, subject.params["resume_step"]
    if step >= subject.params["steps"]:
        raise NotPromised("no step is left after resume_step")
    resumed = subject.run(resume_from_checkpoint=os.path.join(whole.folder, f"checkpoint-{step}"))
    return _differs(resumed, whole, step)


def merged_equals_unmerged(subject: Subject) -> str:
    _require_float32(subject)
    run = subject.run(tuner="lora", max_steps=2, learning_rate=_LORA_RATE, **subject.saving(2))
    subject.backend.merge(os.path.join(run.folder, "checkpoint-2"), f"{run.folder}-merged")
    models = (subject.base.model, run.model, loaded_from(f"{run.folder}-merged").model.to(probe.device))
    with torch.no_grad():
        base, unmerged, merged = (plain.logits(each.eval(), run.rows[0]) for each in models)
    effect, error = float((unmerged - base).norm()), float((merged - unmerged).norm())
    if not effect > 1000 * _ROUNDING * float(base.norm()):
        return "training the LoRA did not change the logits"
    return "" if error <= _TOLERANCE * effect else f"the logits are off by {error / effect:.2f} of its effect"


BY_NAME: dict[str, Callable[[Subject], str]] = {
    "the dtype asked for is the dtype run": dtype_is_kept,
    "the loss is finite and falls": loss_is_finite_and_falls,
    "accumulated batches equal one large batch": accumulated_equals_one_batch,
    "steps equal those of a plain loop": steps_equal_plain_loop,
    "gradient checkpointing changes nothing": checkpointing_changes_nothing,
    "resuming changes nothing": resuming_changes_nothing,
    "a merged LoRA equals the unmerged one": merged_equals_unmerged,
}


def _require_float32(subject: Subject) -> None:
    if subject.params["dtype"] != "float32":
        raise NotPromised("rounding in half precision cannot be told from a fault")


def _require_loss_by_token(subject: Subject) -> None:
    _require_float32(subject)
    run, config = subject.one_batch, subject.base.model.config
    if getattr(getattr(config, "text_config", config), "output_router_logits", False):
        raise NotPromised("its loss for balancing the experts depends on the whole batch")
    with torch.no_grad():
        one, other = (plain.logits(run.model.train(), run.rows[0]) for _ in range(2))
    if not torch.allclose(one, other, atol=1e-4, equal_nan=True):
        raise NotPromised("it draws random numbers even without dropout")


def _losses_differ(found: list[float], wanted: list[float]) -> str:
    close = (math.isclose(*pair, rel_tol=_LOSS_TOLERANCE, abs_tol=2e-4) for pair in zip(found, wanted))
    if len(found) == len(wanted) and all(close):
        return ""
    return "the losses are {}, and not {}".format(*([round(x, 4) for x in each] for each in (found, wanted)))


def _differs(found: Run, wanted: Run, from_step: int = 0) -> str:
    """Each tensor is held to its own update, so that a large one cannot hide a fault in a small one."""
    if odd := sorted(found.end.keys() ^ wanted.end.keys()):
        return f"only one of the two trains {odd[0]}"
    updates = {name: float((end - found.start[name]).norm()) for name, end in wanted.end.items()}
    if not any(updates.values()):
        return "no weight has changed"
    for name, end in wanted.end.items():
        # A gradient that should be 0, such as that of a key's bias, is all rounding.
        size = max(updates[name], _TOLERANCE * max(updates.values()))
        error = float((found.end[name] - end).norm())
        if not error <= _TOLERANCE * size + _ROUNDING * float(end.norm()):
            return f"the update of {name} is off by {error / size:.2f} of its size"
    return _losses_differ(found.losses, wanted.losses[from_step:])
