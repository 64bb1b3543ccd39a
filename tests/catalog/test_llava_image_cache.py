"""The neighbouring bugs of llava-image-cache, which its default run does not reach."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.catalog


@pytest.mark.fixes
def test_choices_fail_without_a_collision_and_the_fix_mends_them(tmp_path):
    overrides = ["model=llava-v1.5", "images=distinct", "call=choices", "question_tokens=20"]
    command = [sys.executable, "-m", "harness", "run", "llava-image-cache", *overrides, "--side", "after"]
    done = subprocess.run([*command, "--json", "--results", tmp_path], stdout=subprocess.PIPE, check=False)
    (comparison,) = json.loads(done.stdout)["comparisons"]
    before, after = comparison["sides"]
    assert before["reproduced"], before
    assert after["verdict"] == "fixed", after
