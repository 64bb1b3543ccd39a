"""The built-in bugs on their real releases."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.scenario.catalog import Catalog

pytestmark = pytest.mark.catalog

SECOND_BUG_ON_THE_CONTROL = {"qwen2vl-rope"}
FIXES = Path(__file__).parent / "fixes"


def run_many(results, *words):
    command = [sys.executable, "-m", "harness", "run", *map(str, words), "timing_seconds=0"]
    done = subprocess.run([*command, "--json", "--results", results], stdout=subprocess.PIPE, check=False)
    return {comparison["bug"]: comparison for comparison in json.loads(done.stdout)["comparisons"]}


@pytest.fixture(scope="module")
def comparisons(tmp_path_factory):
    return run_many(tmp_path_factory.mktemp("results"), "--all")


@pytest.mark.parametrize("bug", Catalog().group("bug"))
def test_every_side_gets_its_expected_verdict(comparisons, bug):
    before, *others = comparisons[bug]["sides"]
    assert before["reproduced"], before
    assert [side["verdict"] for side in others] == [side["expected"] for side in others], others
    assert others[-1]["verdict"] == "fixed"
    for side in (before, *others):
        assert side["control"]["throughput"]
        assert side["control"]["outcome"] == "pass" or bug in SECOND_BUG_ON_THE_CONTROL


@pytest.mark.fixes
@pytest.mark.parametrize("bug", sorted(folder.name for folder in FIXES.iterdir()))
def test_other_fixes_get_the_verdict_that_names_their_folder(tmp_path, bug):
    patches = sorted(FIXES.glob(f"{bug}/*/*.patch"))
    comparison = run_many(tmp_path, bug, *(word for path in patches for word in ("--fix", path)))[bug]
    given = {path.name: side["verdict"] for path, side in zip(patches, comparison["sides"][1:], strict=True)}
    assert given == {path.name: path.parent.name for path in patches}
