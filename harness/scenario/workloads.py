"""Built-in workloads: scenarios that keys alone describe."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, structs, to_builtins

from harness.errors import InputError, unknown
from harness.model import Bounds, Config, Model, ScriptRequest
from harness.scenario.catalog import BUILTIN, Bug, Catalog, read_yaml
from harness.scenario.validation import check_param, typed

SCRIPTS = Path(__file__).parents[1] / "execution" / "importable" / "repro_workloads"
_CONFIGS = BUILTIN / "configs" / "workload"
_BACKEND = "transformers"


class Workload(Struct, frozen=True, forbid_unknown_fields=True):
    """A file of `configs/workload/`."""

    name: str
    model: str
    params: dict[str, Any]
    allowed: dict[str, list[Any] | Bounds]
    requirements: dict[str, tuple[str, ...]]
    """By backend."""
    preload: tuple[str, ...]
    variables: dict[str, str]


@cache
def workloads() -> dict[str, Workload]:
    files = sorted(_CONFIGS.glob("*.yaml"))
    return {path.stem: typed({"name": path.stem, **read_yaml(path)}, Workload) for path in files}


def workload_of(request: ScriptRequest) -> Workload | None:
    """A file of the user's with that name comes first."""
    if request.script not in workloads() or os.path.isfile(request.script):  # noqa: PTH113
        return None
    if request.serve or request.shrink:
        raise InputError(
            f"{request.script} takes its model as model=SOURCE, and neither --shrink nor --serve"
        )
    return workloads()[request.script]


def script_of(name: str) -> Path:
    return SCRIPTS / f"{name}.py"


def as_workload(bug: Bug, workload: Workload, environment: Callable[[Sequence[str]], dict[str, Any]]) -> Bug:
    """The bug of `repro check WORKLOAD`, in which every key is a parameter."""
    groups = {"scale": ["tiny", "dummy", "full"], "backend": list(workload.requirements), "model": {}}
    own = {
        "title": workload.name,
        "defaults": [{"scale": "tiny"}, {"model": workload.model}, {"backend": _BACKEND}],
        "workload": {"name": workload.name},
        "params": workload.params,
        "allowed": to_builtins(workload.allowed) | groups,
        "variants": [
            {"when": {"backend": backend}, "set": {"environment": environment(requirements)}}
            for backend, requirements in workload.requirements.items()
        ],
    }
    others = {key: value for key, value in bug.document.items() if key not in ("script", "engine_on_cpu")}
    return replace(bug, origin=bug.id, document=others | own)


def with_workload(config: Config, catalog: Catalog) -> Config:
    """The config with all that its `workload` brings. The bug's own keys win."""
    name = typed(config.workload.get("name", ""), str, "workload.name")
    if name not in workloads():
        raise InputError(f"workload.name: {unknown('workload', name, workloads())}")
    if config.command or config.serve or config.script != "repro.py":
        raise InputError("give `workload` in place of `script`, `command` and `serve`")
    workload = workloads()[name]
    defaults = {"name": name, "model": workload.model, **workload.params}
    for where, given in (("workload", config.workload), ("params", config.params)):
        for key, value in given.items():
            if key not in defaults:
                raise InputError(f"{where}: {unknown('key', key, defaults)}")
            check_param(f"{where}.{key}", value, defaults[key], workload.allowed.get(key))
    backend = config.backend.name if config.backend else _BACKEND
    check_param("backend", backend, _BACKEND, list(workload.requirements))
    keys = defaults | config.workload | config.params
    model = config.model or _model_named(keys["model"], catalog)
    return structs.replace(
        config,
        workload=keys | {"model": model.path, "backend": backend, "remote_code": config.remote_code},
        shrink=(*config.shrink, model.path),
        engine_on_cpu=True,
        preload=config.preload or workload.preload,
        variables=workload.variables | config.variables,
    )


def _model_named(name: str, catalog: Catalog) -> Model:
    option = catalog.group("model").get(name)
    return typed({"name": name, **read_yaml(option)}, Model) if option else Model(name, name)
