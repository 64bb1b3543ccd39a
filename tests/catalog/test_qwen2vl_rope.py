"""The checks of qwen2vl-rope can pass and fail in verl's agent loop, where `latest` runs them."""

import shutil
from pathlib import Path

import pytest
from omegaconf import OmegaConf

import harness
from harness.scenario.catalog import BUILTIN

pytestmark = [pytest.mark.catalog, pytest.mark.fixes]

PATCHES = sorted((Path(__file__).parent / "fixes/qwen2vl-rope/on-latest").glob("*/*.patch"))


def test_patches_of_the_agent_loop_get_the_verdict_that_names_their_folder(tmp_path):
    """A patch applies to `before`, so this is a copy of the bug whose `before` is set up as `latest` is."""
    config = OmegaConf.load(BUILTIN / "configs/bug/qwen2vl-rope.yaml")
    del config.latest, config.signature
    config.merge_with(config.pop("on_latest"), {"needs_lock": False, "environment": {"as_of": "2026-12-30"}})
    config.environment.under_test, config.sides = ["verl==0.9.1"], {}
    (tmp_path / "configs/bug").mkdir(parents=True)
    OmegaConf.save(config, tmp_path / "configs/bug/newer.yaml")
    shutil.copytree(BUILTIN / "repros/tiny", tmp_path / "repros/tiny")
    without_locks = shutil.ignore_patterns("locks")
    shutil.copytree(BUILTIN / "repros/qwen2vl-rope", tmp_path / "repros/newer", ignore=without_locks)

    [found] = harness.run(
        "newer",
        fixes=PATCHES,
        overrides=["timing_seconds=0"],
        catalogs=[tmp_path],
        results=tmp_path / "results",
    )
    before, *patched = found.sides.values()
    assert before.reproduced
    assert [side.verdict for side in patched] == [path.parent.name for path in PATCHES], patched
