"""The built-in bugs without the harness around them."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from harness.environment.build import Builder
from harness.environment.cache import Cache
from harness.execution.checkpoints import Checkpoints
from harness.execution.description import Job, describe
from harness.execution.placement import Devices
from harness.execution.preloading import make_folders
from harness.model import RunRequest, Scenario
from harness.schedule import judging_runs
from harness.selection import select_one


def scenario(bug: str, *overrides: str) -> Scenario:
    return select_one(RunRequest(bugs=(bug,), overrides=overrides))


def write_cell(cell: Scenario, scratch: Path) -> str:
    """A file that lists `python repro.py` for each run of the scenario, with the harness's variables."""
    runs = []
    with closing(Cache()) as cache:
        builder = Builder(cache)
        for planned in judging_runs(cell):
            config = cell.control if planned.control and cell.control else cell.config
            environment = builder.build(config, planned.side)
            models = Checkpoints([environment], cell.folder, cache).paths(config.shrunk.values(), config)
            job = Job(cell, config, environment, Devices(cores=(0,)), models=models)
            folder = Path(tempfile.mkdtemp(dir=scratch))
            make_folders(folder)
            describe(job, folder)
            variables = job.startup.variables_in(folder, list(filter(None, [job.environment.patched])))
            command = [str(job.environment.python.path), str(cell.script)]
            runs.append({"command": command, "variables": variables, "folder": str(folder / "state/work")})
    (folder / "cell.json").write_text(json.dumps(runs))
    return str(folder / "cell.json")
