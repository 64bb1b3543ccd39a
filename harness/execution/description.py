"""A job, and the file from which its supervisor, observer and probe learn of it."""

import json
import os
import re
import shutil
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.environment.build import Environment
from harness.errors import SetupError
from harness.execution.calls import CALLS, MAX_TRACE_BYTES
from harness.execution.checkpoints import Checkpoints
from harness.execution.placement import Devices
from harness.execution.preloading import Startup
from harness.execution.programs import write_programs
from harness.execution.turns import Turns
from harness.execution.variables import IMPORTABLE, shared_folders, users_hub, variables
from harness.execution.views import View
from harness.model import STDOUT, Config, Scenario
from harness.redaction import Secrets

COMMAND, SERVER = "<command>", "<server>"
"""What stands for the file of shell code that lies in none."""


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    config: Config
    """The scenario's own config, or its control's, with the side's settings."""
    environment: Environment
    devices: Devices
    cancelled: threading.Event = field(default_factory=threading.Event)
    view: View | None = None
    secrets: Secrets = field(default_factory=Secrets)
    checkpoints: Checkpoints | None = None
    """Builds those that the job asks for as it runs."""
    models: Mapping[str, Path] = field(default_factory=dict)
    """Those that are built already, by source."""
    turns: Turns | None = None
    is_only_timed: bool = False
    watches: bool = False
    """Whether `probe.measure` goes on calling its workload, to see if memory grows."""
    is_traced: bool = False

    @property
    def startup(self) -> Startup:
        given = variables(self.config, self.environment, self.scenario.import_paths, self.devices)
        preload = self.config.preloaded
        return Startup(self.environment.python.path, tuple(given.items()), preload, self.devices.cores)

    @property
    def script(self) -> Path | None:
        """Within the view, as a shell file may change to its own folder and write there."""
        script = self.scenario.script_of(self.config)
        if script and self.view and script.resolve().is_relative_to(self.view.folder):
            return self.view.path / script.resolve().relative_to(self.view.folder)
        return script


def description_of(job: Job, scratch: Path, more_variables: Mapping[str, str] = {}) -> dict[str, Any]:
    """Nothing in it names the side."""
    config, environment, script, view = job.config, job.environment, job.script, job.view
    _, selector, node = config.script.partition("::")
    given = dict(job.startup.variables)
    overlays = [path for path in (environment.patched, *environment.overlays) if path]
    beside_script = (script.parent, script.resolve().parent) if script else ()
    folders = (*beside_script, view.path if view else job.scenario.folder, *job.scenario.import_paths)
    return {
        "script": str(script or ""),
        "pytest": f"{script}{selector}{node}" if config.pytest else None,
        **_shell_words(config, script, view),
        "folder": view.path if view else scratch / "state/work",
        "overlay": view and view.mount_arguments([scratch, *shared_folders(given)]),
        "variables": {**more_variables, **(_shell_variables(view, script) if view else {})},
        "stdout": STDOUT in config.compare and scratch / f"{STDOUT}.pipe",
        "ready": scratch / "ready",
        "uses_shell": config.uses_shell,
        "python": list(map(int, environment.python.minor_version.split("."))),
        "executable": environment.python.path,
        "modules": environment.modules,
        "modules_under_test": environment.modules_under_test,
        "for_own_python_only": environment.modules_under_test if config.uses_shell else (),
        "overlays": overlays,
        "search": [*overlays, *environment.python.import_paths],
        "folders": list(map(os.path.normpath, folders)),
        "foreign": [scratch, IMPORTABLE.parent],
        "offline": not config.downloads,
        "shrunk": config.shrunk,
        "checkpoints": job.models,
        "answers": job.checkpoints is not None,
        "model": config.model_source,
        "model_scale": config.model_scale,
        "users_folder": view.path if view else job.scenario.folder,
        "users_hub": users_hub() if config.shrunk else "",
        "engine": given.get("REPRO_ENGINE"),
        "params": config.job_parameters,
        "seed": config.seed,
        "device": "cuda" if job.devices.gpus else "cpu",
        "gpus": len(job.devices.gpus),
        "leased_gpus": list(filter(None, job.devices.cuda_visible_devices.split(","))),
        "turns": job.turns and job.turns.address,
        "is_only_timed": job.is_only_timed,
        "is_timed": bool(job.scenario.timing_budget),
        "watches": job.watches and {"seconds": config.leak_seconds, "is_hurried": config.ailment != "leak"},
        "trace": job.is_traced and {"file": scratch / CALLS, "max_bytes": MAX_TRACE_BYTES},
        "events": scratch / "events.jsonl",
    }


def describe(job: Job, scratch: Path, more_variables: Mapping[str, str] = {}, **changes: object) -> None:
    """Make the scratch folder ready for the job."""
    description = description_of(job, scratch, more_variables) | changes
    (scratch / "job.json").write_text(json.dumps(description, default=str))
    for name in ("events.jsonl", "steps"):
        (scratch / name).write_text("")
    (scratch / "ready").unlink(missing_ok=True)
    for name in ("processes", "questions"):
        shutil.rmtree(scratch / name, ignore_errors=True)
    for name in ("processes", "questions", "code"):
        (scratch / name).mkdir(exist_ok=True)
    write_programs(job.environment, scratch / "bin", bool(description["uses_shell"]))


def _shell_words(config: Config, script: Path | None, view: View | None) -> dict[str, list[object] | None]:
    bash = shutil.which("bash")
    if config.uses_shell and not bash:
        raise SetupError("a command, a shell file or a server needs bash, and it is not on the PATH")
    words: dict[str, list[object] | None] = {"command": None, "serve": None}
    if config.command:
        words["command"] = [bash, "-c", _within(view, config.command), COMMAND]
    elif config.is_shell_file:
        words["command"] = [bash, script]
    if config.serve:  # a pasted one may put itself in the background
        words["serve"] = [
            bash,
            "-c",
            f'{_within(view, config.serve)}\n\n[[ -z ${{!-}} ]] || wait "$!"',
            SERVER,
        ]
    return words


def _within(view: View | None, line: str) -> str:
    """Where the view is a copy, the folder's own path would lead to the user's files."""
    if not view:
        return line
    return re.sub(rf"(?<![\w./-]){re.escape(str(view.folder))}(?![\w.-])", lambda _: str(view.path), line)


def _shell_variables(view: View, script: Path | None) -> dict[str, str]:
    prelude = Path(__file__).parent / "child" / "steps.bash"
    paths = {"BASH_ENV": prelude, "REPRO_FOLDER": view.path, "REPRO_SCRIPT": script or "", "PWD": view.path}
    return {name: str(path) for name, path in paths.items()}
