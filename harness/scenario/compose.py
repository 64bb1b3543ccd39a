"""Compose a bug's config with Hydra: shared settings, config groups, variants, then overrides."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from hydra import compose, initialize
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from harness.errors import InputError, unknown
from harness.scenario.catalog import BUILTIN, Bug, Catalog, read_yaml
from harness.scenario.schema import Settings, Variant
from harness.scenario.validation import typed

GROUPS = ("scale", "model", "backend")
SETTINGS = Settings.__struct_fields__


def default_groups(bug: Bug) -> dict[str, str]:
    """The option that the bug takes from each config group that it uses."""
    groups = {"scale": "tiny"}
    for entry in typed(bug.document.get("defaults", []), list[dict[str, str] | str], "defaults"):
        if entry == "_self_":
            continue
        if isinstance(entry, str):
            raise InputError(f"defaults: expected an entry such as `model: name`, got {entry!r}")
        for group, option in entry.items():
            if group not in GROUPS:
                raise InputError(f"defaults: {unknown('config group', group, GROUPS)}")
            groups[group] = option
    return groups


def variants(bug: Bug) -> tuple[Variant, ...]:
    return typed(bug.document.get("variants", []), tuple[Variant, ...], "variants")


def compose_config(catalog: Catalog, bug: Bug, values: Mapping[str, Any]) -> dict[str, Any]:
    """The bug's config as plain data. `values` holds overrides whose keys are known to exist."""
    groups = {group: values.get(group, option) for group, option in default_groups(bug).items()}
    body = {key: value for key, value in bug.document.items() if key not in ("defaults", "variants")}
    try:
        config = _with_groups(catalog, json.dumps(body), tuple(groups.items()))
        state = {
            "env": config.env,
            **typed(bug.document.get("params", {}), dict[str, Any], "params"),
            **values,
            **groups,
        }
        for variant in variants(bug):
            for key in variant.when.keys() - state.keys():
                raise InputError(f"variants: {unknown('parameter', key, state)}")
            if all(state[key] == value for key, value in variant.when.items()):
                config = cast(DictConfig, OmegaConf.merge(config, variant.set))
        config = config.copy()
        for key in values.keys() - groups.keys():
            path = key if key in (*SETTINGS, "model.path") else f"params.{key}"
            OmegaConf.update(config, path, values[key], merge=False)
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except (HydraException, OmegaConfBaseException, TypeError, ValueError) as error:
        where = getattr(error, "full_key", None)
        raise InputError(f"{f'{where}: ' if where else ''}{str(error).splitlines()[0]}") from error


@cache
def _with_groups(catalog: Catalog, body: str, groups: tuple[tuple[str, str], ...]) -> DictConfig:
    # Files reach Hydra through its config store, so that one reader vets them all.
    store = ConfigStore.instance()
    store.store(name="settings", node=read_yaml(BUILTIN / "configs" / "config.yaml"))
    for group, option in groups:
        options = catalog.group(group)
        if option not in options:
            raise unknown(group, option, options)
        store.store(group=group, name="chosen", node={"name": option, **read_yaml(options[option])})
    defaults = ["settings", *({group: "chosen"} for group, _ in groups), "_self_"]
    store.store(name="bug", node={"defaults": defaults, **json.loads(body)})
    with initialize(version_base="1.3", config_path=None):
        config = compose("bug")
    OmegaConf.set_struct(config, False)
    return config
