import subprocess

import pytest

from harness.scenario.catalog import BUILTIN, Catalog


def touched(*paths):
    lines = "".join(f"{path}\n" for path in paths)
    return subprocess.check_output([BUILTIN / ".ci/touched"], input=lines, text=True).split()


def test_a_change_touches_the_bugs_whose_files_it_holds():
    assert touched(
        "configs/bug/qwen2vl-rope.yaml",
        "repros/qwen2vl-rope/fix.patch",
        "repros/got-ocr-beams/locks/before.txt",
        "repros/qwen2vl-mmmu/README.md",
        "configs/bug/deleted.yaml",
        "harness/api.py",
        "",
    ) == ["got-ocr-beams", "qwen2vl-rope"]


def test_shared_code_touches_the_bugs_that_use_it():
    scripted, configured = "qwen2vl-rope", "rwkv-batch-mixes-rows"
    assert {scripted, configured} & {*touched("repros/tiny/images.py")} == {scripted}
    assert {scripted, configured} & {*touched("configs/workload/generate.yaml")} == {configured}


@pytest.mark.parametrize("bug", Catalog().group("bug"))
def test_each_bug_keeps_a_wrong_fix(bug):
    assert {path.parent.name for path in BUILTIN.glob(f"tests/catalog/fixes/{bug}/*/*.patch")} - {"fixed"}
