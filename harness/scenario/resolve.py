"""A scenario: one bug with its overrides applied, validated and ready to run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from msgspec import structs

from harness.errors import InputError, unknown
from harness.model import (
    GROUPS,
    LATEST,
    SETTINGS,
    VARIABLES,
    CheckRequest,
    Config,
    OnLatest,
    Request,
    Scenario,
    Settings,
)
from harness.scenario.catalog import Bug, Catalog
from harness.scenario.commands import code_in, named_paths
from harness.scenario.compose import compose_config, default_groups, has_full_set_up, on_latest, variants
from harness.scenario.models import require_sources
from harness.scenario.overrides import Override, parse_overrides
from harness.scenario.sides import declared_sides, is_setting, repeatable, with_installed
from harness.scenario.signatures import require_matchable
from harness.scenario.validation import check_param, field_types, typed
from harness.scenario.workloads import SCRIPTS, script_of, with_workload
from harness.text import digest

# These say where and how long a scenario runs, not what it runs, so the bug must still reproduce.
_NOT_EXPLORING = {"scale", "model.path", *SETTINGS} - {"seed"}


def resolve_sweep(
    catalog: Catalog, bug: Bug, axes: Sequence[Sequence[Override]], request: Request
) -> Iterator[Scenario]:
    """Each cell, made when it is asked for. A bad value is refused at once, in whichever cell it lies."""
    with _naming(bug):
        plain = _config(catalog, bug, {})
    swept = {axis[0].key for axis in axes if len(axis) > 1}

    def cell(overrides: Sequence[Override]) -> Scenario:
        return _resolve(catalog, bug, plain, overrides, swept, request)

    for axis in axes:
        for override in axis[1:]:
            _values(bug, plain, [override])
            if override.key in (*GROUPS, "env"):
                cell([*(each[0] for each in axes), override])
    return map(cell, product(*axes))


def explores(changed: Iterable[str]) -> bool:
    """Whether, with these keys changed, the bug need not reproduce."""
    return not _NOT_EXPLORING.issuperset(changed)


def _values(bug: Bug, plain: Config, overrides: Sequence[Override]) -> dict[str, Any]:
    defaults, values = _defaults(plain), {}
    for override in overrides:
        if override.key.startswith(VARIABLES):
            values[override.key] = override.typed
            continue
        if override.key not in defaults:
            raise InputError(f"{bug.id}: {unknown('key', override.key, defaults)}")
        values[override.key] = override.like(defaults[override.key])
    _check_values(bug, plain, values)
    return values


def _resolve(
    catalog: Catalog,
    bug: Bug,
    plain: Config,
    overrides: Sequence[Override],
    swept: set[str],
    request: Request,
) -> Scenario:
    """`plain` is the bug's config without overrides."""
    defaults, values = _defaults(plain), _values(bug, plain, overrides)
    with _naming(bug):
        config = _config(catalog, bug, values) if values else plain
        control = _control(catalog, bug, config, values) if config.control else None
        if not (
            config.environment.under_test or config.environment.envfile or isinstance(request, CheckRequest)
        ):
            raise InputError("environment: give `under_test` or `envfile`")
        sides = declared_sides(config, bug.folder)
        script = _script(bug, config)
        if script and not script.is_file():
            raise InputError(f'script: no file "{config.script}" in {bug.folder}')
        settings = [*(side.settings for side in sides), *((fix,) for fix in request.fixes if is_setting(fix))]
        with_settings = {
            words: _with_settings(catalog, bug, config, values, words) for words in filter(None, settings)
        }
        latest = _on_latest(catalog, bug, config, values)
    folder = (bug.starts_in or bug.folder).resolve()
    require_sources(config, folder)
    texts = _code_of(bug, config)
    texts += map(code_in, named_paths(texts, folder) if config.uses_shell else ())
    if "model.path" in values and not config.uses_model_path:
        raise InputError("model.path: the tiny scale builds its own model; add scale=full")
    is_ours = config.workload or "layers" not in plain.params
    if values.get("layers") and is_ours and config.model_scale != "dummy" and "scale" not in swept:
        raise InputError("layers: cuts the depth of a dummy checkpoint; add scale=dummy")
    if "python" in values and not config.host_python:
        raise InputError("python: names the interpreter for env=host; add env=host")
    changed = swept | {key for key in values if values[key] != defaults.get(key)}
    return Scenario(
        bug=bug.id,
        config=config,
        control=control,
        script=script,
        folder=folder,
        code="\n".join(texts),
        import_paths=tuple(root / "repros" for root in reversed(catalog.roots)),
        script_digest=_script_digest(catalog, script or bug.folder, texts if config.uses_shell else ()),
        sides=sides,
        request=structs.replace(
            request,
            fixes=tuple(map(repeatable, request.fixes)),
            overrides=tuple(map(str, overrides)),
            catalogs=tuple(map(str, catalog.roots[1:])),
        ),
        overridden=frozenset(values),
        exploring=explores(changed),
        cell={each.key: each.text for each in overrides if each.key in swept},
        with_settings=with_settings,
        on_latest=latest,
        users_variables=tuple(os.environ),
    )


def _script(bug: Bug, config: Config) -> Path | None:
    if config.workload:
        return script_of(config.workload["name"], config.serve)
    return None if config.command else bug.folder / config.script.partition("::")[0]


def _code_of(bug: Bug, config: Config) -> list[str]:
    commands = [text for text in (config.command, config.serve) if text]
    return [*commands, *([code_in(script)] if (script := _script(bug, config)) else ())]


def _on_latest(catalog: Catalog, bug: Bug, config: Config, values: Mapping[str, Any]) -> OnLatest | None:
    if bug.as_latest or not (on_latest(bug) and config.latest):
        return None
    bug = replace(bug, as_latest=True)
    try:
        own = _config(catalog, bug, values)
        if own.uses_shell != config.uses_shell:
            raise InputError("a Python script and a shell file cannot take each other's place")
        if own.ailment != config.ailment or (own.ailment and own.script != config.script):
            raise InputError("speed and memory can be compared only under the same signature and script")
        if own.script != config.script and not own.checks:
            raise InputError("a script of its own is not held to what `before` did, so name its `checks`")
        if (script := _script(bug, own)) and not script.is_file():
            raise InputError(f'script: no file "{own.script}" in {bug.folder}')
        control = _control(catalog, bug, own, values) if own.control else None
        return OnLatest(own, control, "\n".join(_code_of(bug, own)))
    except InputError as error:
        raise InputError(f"on_latest: {error}") from error


def _with_settings(
    catalog: Catalog, bug: Bug, config: Config, values: Mapping[str, Any], words: Sequence[str]
) -> tuple[Config, Config | None]:
    """The config and the control of a side that changes these."""
    overrides = parse_overrides(words)
    for override in overrides:
        if override.key not in config.parameters and not override.key.startswith(VARIABLES):
            raise InputError(
                f"{override}: a side can set variables.NAME or a parameter ({', '.join(config.parameters)}), "
                "and a release is written name==1.2"
            )
    values = {**values, **_values(bug, config, overrides)}
    changed = _config(catalog, bug, values)
    for key in ("environment", "locks", "script", "uses_shell", "gpus", "skip", "checks"):
        if getattr(changed, key) != getattr(config, key):
            raise InputError(f"{' '.join(words)} changes `{key}` too, so it cannot be a side; sweep over it")
    return changed, _control(catalog, bug, changed, values) if changed.control else None


def _script_digest(catalog: Catalog, script: Path, texts: Sequence[str]) -> str:
    """For a command, `script` is the bug's folder."""
    files = {script} if script.is_file() else set()
    if script.parent == SCRIPTS:
        files.update(SCRIPTS.rglob("*.py"))
    for root in catalog.roots:
        bugs = Catalog((root,)).group("bug")
        for path in (root / "repros").glob("*"):
            if path.name not in bugs or script.is_relative_to(path):
                files.update(path.rglob("*.py") if path.is_dir() else [path])
    return digest(
        *(path.read_bytes().hex() for path in sorted(files) if path.suffix == ".py" or path == script), *texts
    )


@contextmanager
def _naming(bug: Bug) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{bug.origin}: {error}") from error


def _config(catalog: Catalog, bug: Bug, values: Mapping[str, Any]) -> Config:
    config = typed(compose_config(catalog, bug, values), Config)
    for name in config.params.keys() & {*SETTINGS, *GROUPS}:
        raise InputError(f"params.{name}: this name is taken by a setting or a config group")
    for name in config.allowed.keys() - {*config.params, *GROUPS}:
        raise InputError(f"allowed: {unknown('parameter', name, [*config.params, *GROUPS])}")
    check = config.signature.check if config.signature else None
    if check and config.checks and check not in config.checks:
        raise InputError(f"signature.check: {unknown('check', check, config.checks)}")
    if config.signature:
        require_matchable(config.signature)
    if bug.as_latest:  # none of its locks and sides is for these packages
        packages = structs.replace(with_installed(config.environment, config.latest), as_of=None)
        locks = f"{config.locks}/{LATEST}"
        config = structs.replace(config, environment=packages, locks=locks, needs_lock=False, sides={})
    return with_workload(config, catalog) if config.workload else config


def _control(catalog: Catalog, bug: Bug, config: Config, values: Mapping[str, Any]) -> Config:
    try:
        _check_values(bug, config, config.control)
    except InputError as error:
        raise InputError(f"control: {error}") from error
    return _config(catalog, bug, {**values, **config.control})


def _defaults(config: Config) -> dict[str, Any]:
    """Each key that can be overridden, and its value."""
    path = {"model.path": config.model.path} if config.model else {}
    layers = {"layers": 0} if config.model or config.shrink else {}
    return {**layers, **config.parameters, **path, **{name: getattr(config, name) for name in SETTINGS}}


def _check_values(bug: Bug, config: Config, values: Mapping[str, Any]) -> None:
    defaults = _defaults(config)
    # A group's option is open to a bug only if the bug says what to do with it.
    allowed = {
        group: [option, *(variant.when[group] for variant in variants(bug) if group in variant.when)]
        for group, option in default_groups(bug).items()
    }
    if "scale" in values and (config.shrink or "probe.model(" in code_in(bug.folder / config.script)):
        allowed["scale"] += ["tiny", "dummy", "full"]
    elif has_full_set_up(bug):
        allowed["scale"].append("dummy")
    for key, value in values.items():
        if key.startswith(VARIABLES):
            _check_variable(key, value)
        elif key not in defaults:
            raise unknown("key", key, defaults)
        elif key in SETTINGS:
            typed(value, field_types(Settings)[key], key)
        else:
            check_param(key, value, defaults[key], config.allowed.get(key, allowed.get(key)))


def _check_variable(key: str, value: object) -> None:
    name = key.removeprefix(VARIABLES)
    typed(value, str, key)
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"{key}: {name!r} is not the name of a variable")
    if name in ("PATH", "PYTHONPATH", "CUDA_VISIBLE_DEVICES", "BASH_ENV") or name.startswith("REPRO_"):
        raise InputError(f"{key}: the harness sets this one for each side, so it cannot be changed")
