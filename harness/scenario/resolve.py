"""A scenario: one bug with its overrides applied, validated and ready to run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from harness.errors import InputError, unknown
from harness.scenario.catalog import Bug, Catalog
from harness.scenario.compose import GROUPS, SETTINGS, compose_config, default_groups, variants
from harness.scenario.overrides import Override
from harness.scenario.schema import Config, Settings
from harness.scenario.sides import Side, declared_sides
from harness.scenario.validation import check_param, field_types, typed

# These say where and how long a scenario runs, not what it runs, so the bug must still reproduce.
_NOT_EXPLORING = {"scale", "model.path", *SETTINGS} - {"seed"}


@dataclass(frozen=True)
class Scenario:
    bug: str
    config: Config
    control: Config | None
    script: Path
    import_paths: tuple[Path, ...]
    sides: tuple[Side, ...]
    overridden: frozenset[str]
    exploring: bool
    command: tuple[str, ...]
    """Repeats the scenario, once a side's own arguments are added."""
    cell: dict[str, str] = field(default_factory=dict)
    """In a sweep, the values of the swept keys."""


def parameters(config: Config) -> dict[str, Any]:
    """Everything that tells one cell of a bug from another."""
    groups = {group: option.name for group in GROUPS if (option := getattr(config, group))}
    path = {"model.path": config.model.path} if config.model and config.scale.downloads else {}
    return {**groups, **path, **config.params, "seed": config.seed}


def resolve_sweep(catalog: Catalog, bug: Bug, axes: Sequence[Sequence[Override]]) -> Iterator[Scenario]:
    """Each cell, made when it is asked for. A bad value is refused at once, in whichever cell it lies."""
    first = [axis[0] for axis in axes]
    plain = _plain(catalog, bug)
    for axis in axes:
        for override in axis[1:]:
            _values(bug, plain, [override])
            if override.key in (*GROUPS, "env"):
                resolve(catalog, bug, [*first, override])
    resolve(catalog, bug, first)
    swept = {axis[0].key for axis in axes if len(axis) > 1}
    return (_cell(resolve(catalog, bug, cell, plain), cell, swept) for cell in product(*axes))


def _cell(scenario: Scenario, overrides: Sequence[Override], swept: set[str]) -> Scenario:
    cell = {each.key: each.text for each in overrides if each.key in swept}
    return replace(scenario, cell=cell, exploring=scenario.exploring or explores(cell))


def explores(swept: Iterable[str]) -> bool:
    return not _NOT_EXPLORING.issuperset(swept)


def _plain(catalog: Catalog, bug: Bug) -> Config:
    with _naming(bug):
        return _config(catalog, bug, {})


def _values(bug: Bug, plain: Config, overrides: Sequence[Override]) -> dict[str, Any]:
    defaults, values = _defaults(plain), {}
    for override in overrides:
        if override.key not in defaults:
            raise InputError(f"{bug.id}: {unknown('key', override.key, defaults)}")
        values[override.key] = override.like(defaults[override.key])
    _check_values(bug, plain, values)
    return values


def resolve(
    catalog: Catalog, bug: Bug, overrides: Sequence[Override] = (), plain: Config | None = None
) -> Scenario:
    """`plain` is the bug's config without overrides, for a caller that has it already."""
    plain = plain or _plain(catalog, bug)
    defaults, values = _defaults(plain), _values(bug, plain, overrides)
    with _naming(bug):
        config = _config(catalog, bug, values) if values else plain
        control = _control(catalog, bug, config, values) if config.control else None
        sides = declared_sides(config, bug.folder)
        script = bug.folder / config.script.partition("::")[0]
        if not script.is_file():
            raise InputError(f'script: no file "{config.script}" in {bug.folder}')
    if "model.path" in values and not config.scale.downloads:
        raise InputError("model.path: the tiny scale builds its own model; add scale=full")
    if "python" in values and config.env != "host":
        raise InputError("python: names the interpreter for env=host; add env=host")
    return Scenario(
        bug=bug.id,
        config=config,
        control=control,
        script=script,
        import_paths=tuple(root / "repros" for root in reversed(catalog.roots)),
        sides=sides,
        overridden=frozenset(values),
        exploring=any(values[key] != defaults[key] for key in values.keys() - _NOT_EXPLORING),
        command=(
            *("repro", "run", bug.id),
            *map(str, overrides),
            *(word for root in catalog.roots[1:] for word in ("--catalog", str(root))),
        ),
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
    return config


def _control(catalog: Catalog, bug: Bug, config: Config, values: Mapping[str, Any]) -> Config:
    try:
        _check_values(bug, config, config.control)
    except InputError as error:
        raise InputError(f"control: {error}") from error
    return _config(catalog, bug, {**values, **config.control})


def _defaults(config: Config) -> dict[str, Any]:
    """Each key that can be overridden, and its value."""
    path = {"model.path": config.model.path} if config.model else {}
    return {**parameters(config), **path, **{name: getattr(config, name) for name in SETTINGS}}


def _check_values(bug: Bug, config: Config, values: Mapping[str, Any]) -> None:
    defaults = _defaults(config)
    # A group's option is open to a bug only if the bug says what to do with it.
    allowed = {
        group: [option, *(variant.when[group] for variant in variants(bug) if group in variant.when)]
        for group, option in default_groups(bug).items()
    }
    for key, value in values.items():
        if key not in defaults:
            raise unknown("key", key, defaults)
        if key in SETTINGS:
            typed(value, field_types(Settings)[key], key)
        else:
            check_param(key, value, defaults[key], config.allowed.get(key, allowed.get(key)))
