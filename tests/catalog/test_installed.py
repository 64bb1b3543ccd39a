"""The harness installed outside the checkout, run from another folder."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from harness.scenario.catalog import BUILTIN

pytestmark = pytest.mark.catalog


def uv(*words):
    subprocess.run([find_uv_bin(), "--quiet", *words], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_reproduces_a_bug(tmp_path, source):
    requirement = f"git+{BUILTIN.as_uri()}"
    if source == "wheel":
        uv("build", "--out-dir", tmp_path / "dist", BUILTIN)
        (requirement,) = tmp_path.glob("dist/*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", requirement)
    (record,) = tmp_path.glob("venv/lib/*/site-packages/mlrepro-*/RECORD")
    tops = {line.split("/")[0] for line in record.read_text().splitlines()}
    assert tops == {"harness", record.parent.name, ".."}
    command = [tmp_path / "venv/bin/repro", "run", "qwen2vl-rope", "--side", "before", "--json"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["comparisons"][0]["sides"][0]["reproduced"]
