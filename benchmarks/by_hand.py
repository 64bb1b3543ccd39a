"""The built-in bugs without the harness around them."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from harness.cli.selection import select_one
from harness.environment.build import Builder
from harness.environment.cache import Cache
from harness.execution.job import Job, describe
from harness.execution.placement import Devices
from harness.scenario.resolve import Scenario
from harness.schedule import judging_runs


def scenario(*words: str) -> Scenario:
    return select_one(words, ())


def write_cell(cell: Scenario, scratch: Path) -> str:
    """A file that lists `python repro.py` for each run of the scenario, with the harness's variables."""
    runs = []
    with closing(Cache()) as cache:
        builder = Builder(cache)
        for side, config, _ in judging_runs(cell):
            job = Job(cell, config, builder.build(cell, side), Devices(cores=(0,)))
            folder = Path(tempfile.mkdtemp(dir=scratch))
            (folder / "work").mkdir()
            describe(job, folder)
            variables = job.recipe.variables_in(folder, list(filter(None, [job.environment.patched])))
            command = [str(job.environment.python.path), str(cell.script)]
            runs.append({"command": command, "variables": variables, "folder": str(folder / "work")})
    (folder / "cell.json").write_text(json.dumps(runs))
    return str(folder / "cell.json")
