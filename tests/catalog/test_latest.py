"""The checks that `latest` runs can pass and fail, on releases that were once the newest."""

import shutil
from pathlib import Path

import pytest
from omegaconf import OmegaConf

import harness
from harness.scenario.catalog import BUILTIN

pytestmark = [pytest.mark.catalog, pytest.mark.fixes]

FIXES = Path(__file__).parent / "fixes"


def as_latest(folder, bug, release, patches):
    """A patch applies to `before`, so this is a copy of the bug whose `before` is set up as `latest` is."""
    config = OmegaConf.load(BUILTIN / f"configs/bug/{bug}.yaml")
    del config.latest, config.signature
    config.merge_with(config.pop("on_latest"), {"needs_lock": False, "environment": {"as_of": "2026-12-31"}})
    config.environment.under_test, config.sides = [release], {}
    config.variants = [each for each in config.variants if "sides" not in each.set]
    (folder / "configs/bug").mkdir(parents=True)
    OmegaConf.save(config, folder / "configs/bug/newer.yaml")
    shutil.copytree(BUILTIN / "repros/tiny", folder / "repros/tiny")
    shutil.copytree(BUILTIN / "repros" / bug, folder / "repros/newer", ignore=shutil.ignore_patterns("locks"))
    [found] = harness.run(
        "newer", fixes=patches, overrides=["timing_seconds=0"], catalogs=[folder], results=folder / "results"
    )
    return found.sides.values()


def test_patches_of_verls_agent_loop_get_the_verdict_that_names_their_folder(tmp_path):
    patches = sorted(FIXES.glob("qwen2vl-rope/on-latest/*/*.patch"))
    before, *patched = as_latest(tmp_path, "qwen2vl-rope", "verl==0.9.1", patches)
    assert before.reproduced
    assert [side.verdict for side in patched] == [path.parent.name for path in patches], patched


def test_a_key_as_short_as_the_reports_shows_on_sglang_1(tmp_path):
    patch = FIXES / "llava-image-cache/on-latest/regressed/short-identity.patch"
    before, short = as_latest(tmp_path, "llava-image-cache", "sglang==1.0.1", [patch])
    assert (before.outcome, short.verdict, short.reproduced) == ("pass", "regressed", True)
