"""The direction of imports, as CONTRIBUTING.md draws it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import harness

ROOT = Path(harness.__file__).parent
LAYERS = [
    ["model"],
    ["errors", "text", "progress", "redaction"],
    ["files"],
    ["verdict"],
    ["history"],
    ["scenario", "results"],
    ["environment"],
    ["execution"],
    ["session", "schedule", "selection", "authoring", "packing"],
    ["running"],
    ["comparison"],
    ["proving"],
    ["cluster", "bisecting"],
    ["launching"],
    ["api"],
    ["report"],
    ["dashboard", "sharing"],
    ["nightly"],
    ["cli", "pytest_plugin"],
    ["__init__", "__main__"],
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imported_by(part):
    for path in [*ROOT.glob(f"{part}/**/*.py"), *ROOT.glob(f"{part}.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def ours(part):
    return {name.split(".")[1] for name in imported_by(part) if name.startswith("harness.")} - {part}


@pytest.mark.parametrize(
    "part", sorted({path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")})
)
def test_imports_point_down(part):
    assert [other for other in ours(part) if RANK[other] >= RANK[part]] == []


def test_rules_stand_on_the_model_and_output_runs_nothing():
    assert ours("verdict") | ours("history") <= {"model", "text", "verdict"}
    assert not (ours("report") | ours("dashboard")) & {"scenario", "environment", "execution", "bisecting"}


def test_the_rules_load_no_hydra_uv_or_nvml():
    files = [path for part in ("model", "verdict", "history") for path in ROOT.glob(f"{part}/*.py")]
    modules = ", ".join(f"harness.{path.parent.name}.{path.stem}" for path in files)
    code = f"import sys, {modules}; print({{'hydra', 'omegaconf', 'uv', 'pynvml'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
