"""A bug made on the spot from a script or a command, and the releases to compare."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

from harness.errors import InputError, unknown
from harness.files import read_input
from harness.model import (
    GROUPS,
    SETTINGS,
    VARIABLES,
    BisectRequest,
    Release,
    ScriptRequest,
    Source,
    require_regex,
    require_requirements,
)
from harness.scenario.catalog import Bug
from harness.scenario.commands import code_in, gpus_named, named_paths, program_of, require_port, shell_line
from harness.scenario.inline_metadata import environment_of
from harness.scenario.overrides import Override, parse_overrides
from harness.scenario.signatures import signature_asked
from harness.scenario.workloads import as_workload, script_of, workload_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def script_path(request: ScriptRequest) -> Path:
    if workload := workload_of(request):
        return script_of(workload.name, request.serve)
    return Path(request.script.partition("::")[0]).absolute()


def bug_from_script(
    request: ScriptRequest, sources: Sequence[Source], envfile: Path | None, overrides: Sequence[Override]
) -> Bug:
    # The name of a checkout's or a URL's package is known only once it is built.
    before = [each.requirement for each in sources if isinstance(each, Release)]
    folder = Path(request.folder or "").absolute()
    command = shell_line(request.words, folder) if request.words else None
    path = folder / program_of(command) if command else script_path(request)
    text = command or read_input(path)
    is_python = not (command or path.suffix.lower() in (".sh", ".bash"))
    source = text if is_python else ""
    is_pytest = is_python and ("::" in request.script or _holds_tests(_parsed(source)))
    shell = [each for each in (request.serve, None if is_python else text) if each]
    require_port(filter(None, (request.serve, request.serve and command)))
    code = "\n".join([source, *shell, *map(code_in, named_paths(shell, folder.resolve()))])
    try:
        require_regex(request.match)
        require_requirements((*before, *request.requirements))
    except ValueError as error:
        raise InputError(str(error)) from error
    if request.serve is not None and not request.serve.strip():
        raise InputError("--serve is empty")
    workload = workload_of(request)
    backend = [{"backend": each.text} for each in overrides if each.key == "backend"]
    gpus = gpus_named(code) if shell else 1
    has_model = bool(request.shrink) or "repro_probe" in code
    control = parse_overrides(request.control)
    for each in control:
        known = ("seed", *(own.key for own in overrides), *(workload.params if workload else ()))
        if not each.key.startswith(VARIABLES) and each.key not in known:
            raise InputError(f"--control {each}: give the scenario's own value too, as {each.key}=VALUE")

    def environment(runner: Sequence[str]) -> dict[str, Any]:
        found = environment_of(path, source, request, before, runner, envfile)
        if isinstance(request, BisectRequest) and not (before or envfile):  # between dates, all may move
            if not found["requirements"]:
                raise InputError("name the packages to install as of each date, with --with or --package")
            return found | {"under_test": found["requirements"], "requirements": []}
        return found

    how = {
        "script": not command and path.name + "".join(request.script.partition("::")[1:]),
        "pytest": is_pytest,
        "command": command,
        "serve": request.serve,
        "hang": request.hang,
        "keep": list(request.keep),
        "compare": list(request.compare),
        "control": {each.key: each.typed for each in control},
        "shrink": list(request.shrink),
        "gpus_if_any": gpus > 1 and gpus,
    }
    document = {
        "defaults": [{"scale": "script"}, *backend],
        **({"engine_on_cpu": True} if backend else {}),
        "title": _title(source) or shorten(request.serve or command or "", 80, placeholder=" …") or path.name,
        **{key: value for key, value in how.items() if value},
        "params": _params(code, overrides, ["layers"] if request.shrink else []),
        "allowed": {"scale": ["script", "tiny", *(["dummy", "full"] if has_model else [])], "backend": {}},
        **({"signature": signature} if (signature := signature_asked(request)) else {}),
        # The pytest of an old release's day may not run on today's Python.
        "environment": environment(["pytest>=8"] if is_pytest else []),
        "sides": {},
    }
    name, origin = (path.name, "the command") if command else (path.stem, str(path))
    bug = Bug(name, origin, path.parent, without_interpolation(document), starts_in=folder)
    if workload:
        return as_workload(bug, workload, lambda runner: without_interpolation(environment(runner)))
    return bug


def without_interpolation(value: Any) -> Any:
    """Users' text, escaped so that OmegaConf reads it as it is."""
    if isinstance(value, dict):
        return {key: without_interpolation(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_interpolation, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _title(source: str) -> str:
    return (ast.get_docstring(_parsed(source)) or "").partition("\n")[0].rstrip(".")


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])  # the run will say so, in the script's own Python


def _holds_tests(module: ast.Module) -> bool:
    """Whether it defines a test that nothing in it uses: run as a script, it would pass doing nothing."""
    if any(
        isinstance(node, ast.Expr) and ast.unparse(node).startswith("unittest.main(") for node in module.body
    ):
        return False  # it would exit as pytest imports it
    used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    tests: set[str] = set()
    for node in module.body:
        if isinstance(node, _FUNCTIONS) and node.name.lower().startswith("test"):
            tests.add(node.name)
        elif isinstance(node, ast.ClassDef):
            bases = [ast.unparse(base) for base in node.bases]
            methods = [each.name for each in node.body if isinstance(each, _FUNCTIONS)]
            if (
                node.name.lower().startswith("test")
                or any("Test" in base or base in tests for base in bases)
                or (bases and any(name.startswith("test") for name in methods))
            ):
                tests.add(node.name)
    return bool(tests - used)


def _params(source: str, overrides: Sequence[Override], ours: Sequence[str]) -> dict[str, Any]:
    own = (each for each in overrides if not each.key.startswith(VARIABLES))
    params = {each.key: each.value for each in own if each.key not in (*SETTINGS, *GROUPS)}
    for key in params.keys() - ours:
        if "repro_probe" not in source or not key.isidentifier():
            advice = (
                f"write {VARIABLES}{key}" if key.isupper() else "a script reads its own through repro_probe"
            )
            raise InputError(f"{unknown('key', key, SETTINGS)}; {advice}")
    return params
