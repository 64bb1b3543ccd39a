"""The built-in bugs without the harness around them."""

import subprocess
import tempfile
from pathlib import Path

from harness.execution.job import Job, describe
from harness.scenario.catalog import Catalog
from harness.scenario.overrides import parse_overrides
from harness.scenario.resolve import Scenario, resolve


def scenario(bug: str, *overrides: str) -> Scenario:
    return resolve(Catalog(), Catalog().bug(bug), parse_overrides(overrides))


def run_by_hand(job: Job) -> None:
    """`python repro.py`, with the same variables."""
    with tempfile.TemporaryDirectory() as scratch:
        describe(job, Path(scratch))
        Path(scratch, "work").mkdir()
        variables = job.recipe.variables_in(Path(scratch), list(filter(None, [job.environment.patched])))
        command = [job.environment.python.path, job.scenario.script]
        subprocess.run(command, env=variables, cwd=Path(scratch, "work"), capture_output=True, check=False)
