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
FOUNDING = (Path(__file__).parent / "founding.txt").read_text().split()


def run(results, *words):
    command = [sys.executable, "-m", "harness", "run", *map(str, words), "timing_seconds=0"]
    done = subprocess.run([*command, "--json", "--results", results], stdout=subprocess.PIPE, check=False)
    (comparison,) = json.loads(done.stdout)["comparisons"]
    return comparison


def require_expected_verdicts(comparison):
    before, *others = comparison["sides"]
    assert before["reproduced"], before
    assert [side["verdict"] for side in others] == [side["expected"] for side in others], others
    assert others[-1]["verdict"] == "fixed"
    for control in filter(None, (side["control"] for side in comparison["sides"])):
        assert control["outcome"] == "pass" or comparison["bug"] in SECOND_BUG_ON_THE_CONTROL


@pytest.mark.parametrize("bug", FOUNDING)
def test_each_side_of_a_founding_bug_gets_its_verdict_and_a_throughput(tmp_path, bug):
    comparison = run(tmp_path, bug)
    require_expected_verdicts(comparison)
    assert all(side["control"]["throughput"] for side in comparison["sides"])


@pytest.mark.fixes
@pytest.mark.parametrize("bug", [bug for bug in Catalog().group("bug") if bug not in FOUNDING])
def test_each_side_of_another_bug_gets_its_verdict(tmp_path, bug):
    require_expected_verdicts(run(tmp_path, bug))


@pytest.mark.fixes
@pytest.mark.parametrize("bug", sorted(folder.name for folder in FIXES.iterdir()))
def test_other_fixes_get_the_verdict_that_names_their_folder(tmp_path, bug):
    patches = sorted(FIXES.glob(f"{bug}/*/*.patch"))
    comparison = run(tmp_path, bug, *(word for path in patches for word in ("--fix", path)))
    given = {path.name: side["verdict"] for path, side in zip(patches, comparison["sides"][1:], strict=True)}
    assert given == {path.name: path.parent.name for path in patches}
