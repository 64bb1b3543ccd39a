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
_SERVED = "_served"  # ends the name of the files of a workload as the client of a server


class Workload(Struct, frozen=True, forbid_unknown_fields=True):
    """A file of `configs/workload/`."""

    name: str
    model: str
    params: dict[str, Any]
    allowed: dict[str, list[Any] | Bounds]
    requirements: dict[str, tuple[str, ...]] = {}
    """By backend."""
    preload: tuple[str, ...] = ()
    variables: dict[str, str] = {}


@cache
def workloads(served: bool = False) -> dict[str, Workload]:
    files = sorted(path for path in _CONFIGS.glob("*.yaml") if path.stem.endswith(_SERVED) == served)
    named = {path.stem.removesuffix(_SERVED): path for path in files}
    return {name: typed({"name": name, **read_yaml(path)}, Workload) for name, path in named.items()}


def workload_of(request: ScriptRequest) -> Workload | None:
    """A file of the user's with that name comes first."""
    if request.script not in workloads() or os.path.isfile(request.script):  # noqa: PTH113
        return None
    if request.shrink and not request.serve:
        raise InputError(f"{request.script} takes its model as model=SOURCE, and --shrink only with --serve")
    return _variant(request.script, request.serve, [each.partition("=")[0] for each in request.overrides])


def script_of(name: str, serve: str | None) -> Path:
    return SCRIPTS / f"{name}{_SERVED if serve else ''}.py"


def as_workload(bug: Bug, workload: Workload, environment: Callable[[Sequence[str]], dict[str, Any]]) -> Bug:
    """The bug of `repro check WORKLOAD`, in which every key is a parameter."""
    own: dict[str, Any] = {"title": workload.name, "workload": {"name": workload.name}}
    own["params"] = workload.params
    if "serve" in bug.document:  # its packages, scale and backend are the server's, as for any client
        groups = bug.document["allowed"]
        own["defaults"] = [*bug.document["defaults"], {"model": workload.model}]
    else:
        groups = {"scale": ["tiny", "dummy", "full"], "backend": list(workload.requirements)}
        own["defaults"] = [{"scale": "tiny"}, {"model": workload.model}, {"backend": _BACKEND}]
        own["variants"] = [
            {"when": {"backend": backend}, "set": {"environment": environment(requirements)}}
            for backend, requirements in workload.requirements.items()
        ]
    own["allowed"] = to_builtins(workload.allowed) | groups | {"model": {}}
    others = {key: value for key, value in bug.document.items() if key not in ("script", "engine_on_cpu")}
    return replace(bug, id=workload.name, origin=workload.name, document=others | own)


def with_workload(config: Config, catalog: Catalog) -> Config:
    """The config with all that its `workload` brings. The bug's own keys win."""
    name = typed(config.workload.get("name", ""), str, "workload.name")
    if name not in workloads():
        raise InputError(f"workload.name: {unknown('workload', name, workloads())}")
    if config.command or config.script != "repro.py":
        raise InputError("give `workload` in place of `script` and `command`")
    workload = _variant(name, config.serve, [*config.workload, *config.params])
    defaults = {"name": name, "model": workload.model, **workload.params}
    for where, given in (("workload", config.workload), ("params", config.params)):
        for key, value in given.items():
            if key not in defaults:
                raise InputError(f"{where}: {unknown('key', key, defaults)}")
            check_param(f"{where}.{key}", value, defaults[key], workload.allowed.get(key))
    backend = config.backend.name if config.backend else _BACKEND
    if not config.serve:
        check_param("backend", backend, _BACKEND, list(workload.requirements))
    keys = defaults | config.workload | config.params
    model = config.model or _model_named(keys["model"], catalog)
    for_loading = {} if config.serve else {"backend": backend, "remote_code": config.remote_code}
    return structs.replace(
        config,
        workload=keys | {"model": model.path} | for_loading,
        shrink=config.shrink if config.serve else (*config.shrink, model.path),
        engine_on_cpu=True,
        preload=config.preload or workload.preload,
        variables=workload.variables | config.variables,
    )


def _variant(name: str, serve: str | None, keys: Sequence[str]) -> Workload:
    plain, served = workloads()[name], workloads(served=True).get(name)
    if serve and not served:
        raise InputError(f"{name} cannot be the client of a server")
    own, other = (served, plain) if serve and served else (plain, served or plain)
    for key in keys:
        if key in other.params and key not in own.params:
            raise InputError(f"{name} takes {key} only {'without' if serve else 'with'} a server (--serve)")
    return own


def _model_named(name: str, catalog: Catalog) -> Model:
    option = catalog.group("model").get(name)
    return typed({"name": name, **read_yaml(option)}, Model) if option else Model(name, name)
