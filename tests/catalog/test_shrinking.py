"""Stand-in checkpoints under the report's own name, with real releases of transformers."""

import json
import os
import subprocess
import sys

import pytest

import harness

pytestmark = pytest.mark.catalog

OLD, NEW, TORCH = "transformers==4.53.3", "transformers==4.54.0", "torch==2.8.0"
HUB_ID = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCRIPT = f"""
import hashlib, pathlib, repro_probe as probe
from transformers import AutoModelForCausalLM, AutoTokenizer

asked = probe.model("qwen2")
for name, kind in (("{HUB_ID}", "llama"), ("/data/ours-32b", "qwen2"), (asked, "qwen2")):
    model = AutoModelForCausalLM.from_pretrained(name)
    assert (model.config.model_type, model.num_parameters() < 30e6) == (kind, True)
    probe.record(kind, model(**AutoTokenizer.from_pretrained(name)("Hello", return_tensors="pt")).logits)
weights = next(pathlib.Path(asked).glob("*.safetensors"))
probe.record("bytes", weights.read_bytes())
weights.write_bytes(b"spoilt for the next side")
"""


def repro(folder, *words, **variables):
    command = [sys.executable, "-m", "harness", *map(str, words)]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.fixes
def test_all_sides_load_the_same_stand_ins_and_a_shared_folder_has_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    (tmp_path / "bug.py").write_text(SCRIPT)
    shrink = [HUB_ID, "/data/ours-32b=qwen2"]
    [found] = harness.check(
        "bug.py", before=NEW, after=OLD, requirements=TORCH, shrink=shrink, expect="unaffected"
    )
    after = found.sides["after"]
    assert (after.verdict, [each.change for each in after.outputs]) == ("unaffected", ["same"] * 4), found
    assert [each.detail.split(":")[0] for each in found.stand_ins] == [f"for {HUB_ID}", "for /data/ours-32b"]
    assert all(each.detail.endswith("built by transformers 4.53.3") for each in found.stand_ins)
    assert list((tmp_path / "hub").glob("models--*")) == []

    results = next((tmp_path / "results").iterdir())
    listed = repro(tmp_path, "shell", results, "--", "python", "bug.py")
    assert listed.returncode == 0, listed.stderr
    assert repro(tmp_path, "share", results, "--out", "shared").returncode == 0
    assert "for /data/ours-32b" in (tmp_path / "shared/README.md").read_text()
    assert len(list((tmp_path / "shared/models").glob("*/*.safetensors"))) == 2


def test_repro_model_writes_a_checkpoint_or_says_why_not(tmp_path):
    packages = ("--with", OLD, "--with", TORCH)
    built = repro(tmp_path, "model", "qwen2_vl", "--out", "small", *packages)
    assert built.returncode == 0, built.stderr
    assert json.loads((tmp_path / "small/config.json").read_text())["model_type"] == "qwen2_vl"
    refused = repro(tmp_path, "model", "qwen3_vl", "--out", "other", *packages, HF_HUB_OFFLINE="1")
    assert (refused.returncode, "Traceback" in refused.stderr, (tmp_path / "other").exists()) == (
        2,
        False,
        False,
    )


@pytest.mark.fixes
def test_a_bug_that_names_a_model_runs_at_dummy_scale(tmp_path):
    """The folder plays the published model, with its chat template and its limit on pixels."""
    write = (
        "import shutil, huggingface_hub as hub; "
        f"shutil.copytree(hub.snapshot_download('Qwen/Qwen2-VL-7B-Instruct'), '{tmp_path}/real')"
    )
    assert repro(tmp_path, "shell", "qwen2vl-rope", "--", "python", "-c", write).returncode == 0
    keys = ["scale=dummy", f"model.path={tmp_path}/real", "layers=1", "dtype=float32", "timing_seconds=0"]
    [found] = harness.run("qwen2vl-rope", overrides=keys, results=tmp_path / "results")
    assert [side.verdict for side in found.sides.values()] == [None, "masked", "fixed"], found.sides
    assert "dummy Qwen2VLForConditionalGeneration" in found.stand_ins[0].detail
