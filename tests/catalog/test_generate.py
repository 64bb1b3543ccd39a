"""The `generate` workload, on real releases of each backend."""

import difflib
from pathlib import Path

import pytest

import harness

pytestmark = pytest.mark.catalog
slower = pytest.mark.fixes

QUICK = ("new_tokens=4", "timing_seconds=0")
RELEASE = "transformers==4.54.0"
# A fault for each check: the file, a line of it, and what takes its place.
FAULTS = {
    "cached equals uncached": (
        "cache_utils.py",
        "self.keys = torch.cat([self.keys, key_states], dim=-2)",
        "self.keys = torch.cat([key_states, self.keys], dim=-2)",
    ),
    "a row alone equals the row in a padded batch": (
        "masking_utils.py",
        "return padding_mask[batch_idx, kv_idx]",
        "return padding_mask[0 * batch_idx, kv_idx]",
    ),
    "saving and reloading change nothing": (
        "modeling_utils.py",
        "shard[tensor] = state_dict[tensor].contiguous()",
        "shard[tensor] = 2 * state_dict[tensor].contiguous()",
    ),
}
SAME_AS_TRANSFORMERS = "log-probabilities equal those of transformers"
FAULTS_OF_BACKENDS = {
    "ms-swift==3.9.0": (
        "swift/llm/infer/infer_engine/pt_engine.py",
        "torch.log_softmax(logits[i], -1)",
        "torch.log_softmax(1.05 * logits[i], -1)",
    ),
    "vllm==0.11.0": (
        "vllm/model_executor/models/qwen2.py",
        "base=self.rope_theta,",
        "base=2 * self.rope_theta,",
    ),
    "sglang==0.5.5.post3": ("sglang/srt/models/qwen2.py", "base=rope_theta,", "base=2 * rope_theta,"),
}
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FAULTS_OF_SERVERS = {
    "transformers": (
        *("transformers[serving]==4.57.6", "transformers serve", ["concurrency=1"]),
        "transformers/commands/serving.py",
        "add_generation_prompt=True,\n",
        "add_generation_prompt=False,\n",
    ),
    "vllm": (
        *("vllm==0.11.0", f"vllm serve {SMOL}", ["concurrency=4", "backend=vllm"]),
        "vllm/model_executor/models/llama.py",
        "base=self.rope_theta,",
        "base=self.rope_theta / 100,",
    ),
}


def check(tmp_path, *keys, **options):
    return harness.check("generate", overrides=[*keys, *QUICK], results=tmp_path, **options)


@slower
def test_it_tells_the_broken_release_from_the_fixed(tmp_path):
    keys = ("model=qwen2_vl", "inputs=image", "num_beams=3")
    [found] = check(tmp_path, *keys, before="transformers==4.48.3", after="transformers==4.49.0")
    assert (found.signature.check, found.sides["after"].verdict) == (
        "beam search equals a plain search",
        "fixed",
    )


@slower
@pytest.mark.parametrize(
    ("keys", "before", "after", "fault"),
    [
        ("model=llama num_beams=2", "4.53.3", "4.54.0", "beams end as they do alone"),
        ("model=llava_next inputs=image", "4.43.4", "4.44.0", "every tile of a picture is seen"),
        ("model=qwen3_5", "5.5.4", "5.6.0", "saving and reloading change nothing"),
        ("model=qwen3_5 dtype=bfloat16", "5.11.0", "5.12.0", "the text half alone has the dtype asked for"),
        ("model=qwen3_vl inputs=video num_beams=2", "4.57.6", "5.0.0", "RuntimeError"),
        # In 4.56.0 a padded row fails as well: the padding is taken off its positions twice.
        ("model=qwen2_5_vl inputs=video num_beams=2 batch_size=1", "4.55.4", "4.56.0", "TypeError"),
    ],
)
def test_it_finds_the_catalogs_bugs(tmp_path, keys, before, after, fault):
    [found] = check(tmp_path, *keys.split(), before=f"transformers=={before}", after=f"transformers=={after}")
    assert (found.signature.check or found.signature.type) == fault
    assert found.sides["after"].verdict == "fixed", found.sides


@slower
def test_dropping_a_videos_time_steps_or_the_beams_is_no_fix(tmp_path):
    keys = ("model=qwen2_5_vl", "inputs=video", "num_beams=2", "batch_size=1")
    patches = sorted(Path(__file__).parent.glob("fixes/qwen25vl-video-beams-crash/masked/*.patch"))
    [found] = check(tmp_path, *keys, before="transformers==4.55.4", after=patches)
    assert [side.verdict for side in found.sides.values()] == [None, "masked", "broken"]


@slower
@pytest.mark.parametrize("keys", ["model=qwen2", "model=qwen2_vl inputs=image pictures=2"])
@pytest.mark.parametrize("backend", ["swift", "vllm", "sglang"])
def test_each_backend_gives_the_log_probabilities_of_transformers(tmp_path, backend, keys):
    options = {"before": "transformers==4.57.1", "requirements": "qwen-vl-utils<0.0.12"}
    [found] = check(tmp_path, *keys.split(), f"backend={backend}", **options)
    before = found.sides["before"]
    assert before.outcome == "pass", before.failure
    assert SAME_AS_TRANSFORMERS in [each.name for each in before.checks]


@slower
@pytest.mark.parametrize("release", FAULTS_OF_BACKENDS)
def test_a_fault_in_a_backend_is_found(tmp_path, monkeypatch, release):
    monkeypatch.chdir(tmp_path)
    file, old, new = FAULTS_OF_BACKENDS[release]
    backend = file.partition("/")[0]
    keys = ("model=qwen2", f"backend={backend}")
    (tmp_path / "fault.patch").write_text(patch_of(tmp_path, release, file, old, new, keys[1]))
    [found] = check(tmp_path, *keys, before=release, after="fault.patch")
    after = found.sides["after"]
    assert (after.verdict, after.failed_checks[0].name) == ("regressed", SAME_AS_TRANSFORMERS), after


@slower
@pytest.mark.parametrize(
    ("keys", "reason"),
    [("backend=sglang num_beams=2", "no beam search"), ("backend=vllm model=mistral", "run this on a GPU")],
)
def test_what_a_backend_cannot_run_is_skipped(tmp_path, keys, reason):
    [found] = check(tmp_path, *keys.split(), before="transformers==4.57.1")
    assert (found.sides["before"].outcome, reason in found.sides["before"].failure) == ("skipped", True)


@slower
def test_at_scale_dummy_prefill_and_decode_have_figures_of_their_own(tmp_path):
    [found] = check(tmp_path, f"model={SMOL}", "scale=dummy", "layers=2", before=RELEASE)
    before = found.sides["before"]
    prefill, decode = before.figures
    assert (prefill.name, decode.name, before.throughput.unit) == ("prefill", "decode", "tokens/s")
    assert prefill.value > decode.value


@slower
@pytest.mark.parametrize("backend", FAULTS_OF_SERVERS)
def test_a_server_that_answers_wrongly_is_found(tmp_path, monkeypatch, backend):
    monkeypatch.chdir(tmp_path)
    release, command, keys, *fault = FAULTS_OF_SERVERS[backend]
    (tmp_path / "fault.patch").write_text(patch_of(tmp_path, release, *fault, *keys[1:]))
    options = {"serve": f"{command} --port $PORT", "shrink": SMOL, "requirements": ["torch==2.8.0", "pillow"]}
    [found] = check(tmp_path, *keys, f"model={SMOL}", before=release, after="fault.patch", **options)
    before, after = found.sides.values()
    assert (before.outcome, len(before.figures)) == ("pass", 4), before.failure
    assert (after.verdict, after.failed_checks[0].name) == ("regressed", "the answers follow the model")


@slower
def test_checks_can_fail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patches = []
    for number, (file, old, new) in enumerate(FAULTS.values()):
        patches.append(tmp_path / f"{number}.patch")
        patches[-1].write_text(patch_of(tmp_path, RELEASE, f"transformers/{file}", old, new))
    [found] = check(tmp_path, "model=llama", before=RELEASE, after=patches, expect="regressed")
    before, *sides = found.sides.values()
    assert before.outcome == "pass"
    for name, side in zip(FAULTS, sides, strict=True):
        assert name in [each.name for each in side.failed_checks], side


@slower
def test_what_is_not_promised_is_skipped_by_name(tmp_path):
    keys = ("model=t5,rwkv", "dtype=bfloat16", "truncation=left")
    t5, rwkv = check(tmp_path, *keys, before=RELEASE)
    assert [t5.sides["before"].outcome, t5.notes] == ["pass", ()]
    assert 'skipped "a row alone equals the row in a padded batch"' in rwkv.notes[0]


def patch_of(tmp_path, release, file, old, new, *overrides):
    """Made from the release's own file, which a job keeps."""
    package, _, within = file.partition("/")
    copy = f"cp $(python -c 'import importlib.util as u; print(u.find_spec(\"{package}\").submodule_search_locations[0])')/{within} own.py"
    [found] = harness.check(
        [copy], before=release, overrides=overrides, keep="own.py", results=tmp_path / "copies"
    )
    text = next((tmp_path / "copies").glob(f"*/{found.sides['before'].kept[0]}")).read_text()
    assert old in text
    lines = (each.splitlines(keepends=True) for each in (text, text.replace(old, new, 1)))
    return "".join(difflib.unified_diff(*lines, f"a/{file}", f"b/{file}"))
