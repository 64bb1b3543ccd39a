import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.scenario.catalog import BUILTIN

pytestmark = pytest.mark.catalog


def output_of(page, folder, fence="sh"):
    commands = "".join(re.findall(rf"(?s)```{fence}\n(.*?)```", (BUILTIN / "docs" / page).read_text()))
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-ec", commands], cwd=folder, env=variables, text=True)


@pytest.mark.fixes
def test_the_memory_pages_leak_is_fixed_as_written(tmp_path):
    output = output_of("memory.md", tmp_path)
    assert "leaks host memory" in output and "FIXED" in output


def test_the_guides_commands_work_as_written(tmp_path):
    output = output_of("guide.md", tmp_path)
    assert output.count("FIXED") == 3
    assert "the bug was introduced in 0.23.1" in output


@pytest.mark.fixes
def test_the_guides_three_regressions_are_found_as_written(tmp_path):
    output = output_of("guide.md", tmp_path, "bash")
    assert "fsspec 2023.9.2 → 2023.10.0" in output
    assert "the slowdown was introduced in 0.32.0 (last good: 0.31.0)" in output
    assert "after multi_modal_projector" in output


def test_the_python_pages_example_works_as_written(tmp_path):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (BUILTIN / "docs" / "python.md").read_text())
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "the bug was introduced in 0.23.1" in output
