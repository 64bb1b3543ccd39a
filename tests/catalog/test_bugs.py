"""The built-in bugs on their real releases."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.scenario.catalog import Catalog

pytestmark = pytest.mark.catalog

FIXES = Path(__file__).parent / "fixes"


def run(tmp_path, *words):
    command = [sys.executable, "-m", "harness", "run", *map(str, words), "--json", "--results", tmp_path]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    (comparison,) = json.loads(done.stdout)["comparisons"]
    return comparison


@pytest.mark.parametrize("bug", Catalog().group("bug"))
def test_every_side_gets_its_expected_verdict(tmp_path, bug):
    comparison = run(tmp_path, bug)
    before, *others = comparison["sides"]
    assert before["reproduced"], before
    assert [side["verdict"] for side in others] == [side["expected"] for side in others]
    assert others[-1]["verdict"] == "fixed"
    assert all(side["control"]["throughput"] for side in comparison["sides"])


@pytest.mark.fixes
@pytest.mark.parametrize("bug", sorted(folder.name for folder in FIXES.iterdir()))
def test_other_fixes_get_the_verdict_that_names_their_folder(tmp_path, bug):
    patches = sorted(FIXES.glob(f"{bug}/*/*.patch"))
    comparison = run(tmp_path, bug, "timing_seconds=0", *(word for path in patches for word in ("--fix", path)))
    given = {path.name: side["verdict"] for path, side in zip(patches, comparison["sides"][1:], strict=True)}
    assert given == {path.name: path.parent.name for path in patches}
