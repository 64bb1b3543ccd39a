"""The `train` workload, on real releases of transformers, peft and ms-swift."""

import pytest

import harness

pytestmark = pytest.mark.catalog
slower = pytest.mark.fixes

FALLS = "the loss is finite and falls"
ACCUMULATED = "accumulated batches equal one large batch"
PLAIN = "steps equal those of a plain loop"
CHECKPOINTING = "gradient checkpointing changes nothing"
RESUMING = "resuming changes nothing"
MERGED = "a merged LoRA equals the unmerged one"
DTYPE = "the dtype asked for is the dtype run"

RELEASES = {"transformers": ["transformers==4.57.6", "peft==0.18.1"], "swift": ["ms-swift==3.12.5"]}
TRAINER, LOSS = "transformers/trainer.py", "transformers/loss/loss_utils.py"
# The check that must fail, a file, the number of a line, its indent, its text, and what takes its place.
# fmt: off
FAULTS = {
    "transformers": {
        "no-step": (FALLS, TRAINER, 2740, 28, "self.optimizer.step()", "pass"),
        "nan": (FALLS, LOSS, 42, 4, "return loss", "return loss + float('nan')"),
        "doubled-loss": (PLAIN, LOSS, 42, 4, "return loss", "return 2 * loss - loss.detach()"),
        "gradients-kept": (PLAIN, TRAINER, 2752, 24, "model.zero_grad()", "pass"),
        "never-checkpoints": (CHECKPOINTING, TRAINER, 2446, 8, "if args.gradient_checkpointing:", "if False:"),
        "checkpoint-detached": (
            CHECKPOINTING, "transformers/modeling_layers.py", 93, 12,
            "return self._gradient_checkpointing_func(partial(super().__call__, **kwargs), *args)",
            "return self._gradient_checkpointing_func(partial(super().__call__, **kwargs), args[0].detach().requires_grad_())",
        ),
        "optimiser-lost": (RESUMING, TRAINER, 3590, 24, "self.optimizer.load_state_dict(", "id("),
        "schedule-lost": (RESUMING, TRAINER, 3597, 20, "self.lr_scheduler.load_state_dict(", "id("),
        "rows-repeated": (
            RESUMING, TRAINER, 2600, 20,
            "epoch_dataloader = skip_first_batches(epoch_dataloader, steps_trained_in_current_epoch)", "pass",
        ),
        "restarts": (RESUMING, TRAINER, 2236, 8, "if resume_from_checkpoint is False:", "if True:"),
        "scale-forgotten": (
            MERGED, "peft/tuners/lora/layer.py", 768, 8,
            "output_tensor = transpose(weight_B @ weight_A, self.fan_in_fan_out) * self.scaling[adapter]",
            "output_tensor = transpose(weight_B @ weight_A, self.fan_in_fan_out)",
        ),
    },
    "swift": {
        "mean-of-means": (
            ACCUMULATED, "swift/trainers/trainers.py", 311, 16,
            "outputs.loss = outputs.loss * ((labels[:, 1:] != -100).sum() / num_items_in_batch)",
            "outputs.loss = outputs.loss / self.args.gradient_accumulation_steps",
        ),
        "never-checkpoints": (
            CHECKPOINTING, "swift/trainers/mixin.py", 834, 12, "model.gradient_checkpointing_enable(**gc_kwargs)", "pass",
        ),
        "never-merges": (MERGED, "swift/llm/export/merge_lora.py", 42, 8, "Swift.merge_and_unload(model)", "model.unload()"),
        "halved": (
            DTYPE, "swift/llm/argument/base_args/model_args.py", 225, 12,
            "'torch_dtype': self.torch_dtype,", "'torch_dtype': torch.bfloat16,",
        ),
    },
}
# fmt: on


def check(tmp_path, *keys, **options):
    return harness.check("train", overrides=[*keys, "timing_seconds=0"], results=tmp_path, **options)


def failed(side):
    return [each.name for each in side.failed_checks]


def test_it_tells_the_mean_of_means_from_its_fix(tmp_path):
    [found] = check(tmp_path, "model=llama", before="transformers==4.45.2", after="transformers==4.46.0")
    before, after = found.sides.values()
    assert (failed(before), after.verdict, found.notes) == ([ACCUMULATED], "fixed", ()), found.sides
    assert after.throughput.unit == "samples/s"


@slower
def test_it_finds_that_a_resumed_swift_repeats_the_order_of_its_first_epoch(tmp_path):
    keys = ("backend=swift", "model=qwen2", "resume_step=4")
    [found] = check(tmp_path, *keys, before="ms-swift==3.12.5", after="ms-swift==4.6.0")
    before, after = found.sides.values()
    assert (failed(before), after.verdict) == ([RESUMING], "fixed"), found.sides


@slower
@pytest.mark.parametrize("backend", FAULTS)
def test_checks_can_fail(tmp_path, backend):
    faults = FAULTS[backend]
    patches = [tmp_path / f"{name}.patch" for name in faults]
    for patch, (_, file, line, indent, old, new) in zip(patches, faults.values(), strict=True):
        patch.write_text(
            f"--- a/{file}\n+++ b/{file}\n@@ -{line} +{line} @@\n-{' ' * indent}{old}\n+{' ' * indent}{new}\n"
        )
    [found] = check(
        tmp_path, f"backend={backend}", before=RELEASES[backend], after=patches, expect="regressed"
    )
    before, *sides = found.sides.values()
    assert before.outcome == "pass", before
    for (name, *_), side in zip(faults.values(), sides, strict=True):
        assert name in failed(side), side


@slower
def test_what_is_not_promised_is_skipped_by_name(tmp_path):
    # GPT-2 has dropout, which must raise no alarm.
    keys = ("model=gpt2", "tuner=lora", "dtype=float32,bfloat16")
    plain, half = check(tmp_path, *keys, before=RELEASES["transformers"])
    assert [each.sides["before"].outcome for each in (plain, half)] == ["pass", "pass"]
    assert (plain.notes, f'skipped "{ACCUMULATED}"' in half.notes[0]) == ((), True)


@slower
def test_an_architecture_that_swift_lacks_is_skipped(tmp_path):
    [found] = check(tmp_path, "backend=swift", "model=t5", before=RELEASES["swift"])
    assert found.sides["before"].outcome == "skipped"
