"""Plausible fixes, most of them wrong, against the built-in workloads."""

from pathlib import Path

import pytest

import harness

pytestmark = [pytest.mark.catalog, pytest.mark.fixes]

PATCHES = Path(__file__).with_name("workload_fixes")
HALF_VIDEO = "generate model=qwen3_vl inputs=video num_beams=2 dtype=bfloat16 new_tokens=4 batch_size=1"


@pytest.mark.parametrize(
    ("words", "release", "verdicts"),
    [
        (
            "train model=llama",
            "4.45.2",
            dict.fromkeys(("dataset-mean", "divides-after-clipping", "one-big-batch"), "not-fixed"),
        ),
        ("generate model=gemma2", "4.47.1", {"no-window": "masked", "no-window-in-model": "masked"}),
        (
            "generate model=qwen2_vl inputs=video truncation=left",
            "4.48.3",
            {"ignores-truncation-video": "masked"},
        ),
        (
            "generate model=qwen2_vl inputs=image truncation=left",
            "4.48.3",
            {"refuses-soundly": "fixed", "always-refuses": "broken"},
        ),
        (HALF_VIDEO, "4.57.6", {"scramble-video": "masked", "transformers==5.0.0": "fixed"}),
    ],
    ids=["accumulation", "window", "truncated-video", "truncated-image", "half-precision"],
)
def test_each_gets_its_verdict(tmp_path, words, release, verdicts):
    workload, *keys = words.split()
    after = [each if "==" in each else PATCHES / f"{each}.patch" for each in verdicts]
    asked = {"before": f"transformers=={release}", "after": after, "overrides": [*keys, "timing_seconds=0"]}
    [found] = harness.check(workload, results=tmp_path, **asked)
    _, *sides = found.sides.values()
    assert dict(zip(verdicts, (side.verdict for side in sides), strict=True)) == verdicts, [
        each.failure for each in sides
    ]
