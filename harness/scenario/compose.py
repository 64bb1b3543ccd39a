"""Compose a bug's config with Hydra: shared settings, config groups, variants, then overrides."""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from hydra import compose, initialize
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import OmegaConfBaseException

from harness.errors import InputError, unknown
from harness.model import GROUPS, SETTINGS, VARIABLES, Variant
from harness.scenario.catalog import BUILTIN, Bug, Catalog, read_yaml
from harness.scenario.validation import typed

_HYDRA_IN_USE = threading.Lock()
_DUMMY_AS_FULL = {"dummy_as_full": True, "shrink": ["${model.path}"]}
_NOT_IN_THE_BODY = ("defaults", "variants", "on_latest")
_ON_LATEST = (
    *("environment", "script", "signature", "checks"),
    *("stand_ins", "engine_on_cpu", "variables", "preload", "skip"),
)
_FOR_THE_SHELL = re.compile(r"(?<!\\)\$\{(?!\w+\.\w|seed\})")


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


def on_latest(bug: Bug) -> dict[str, Any]:
    """The keys that differ for the side `latest`."""
    keys = typed(bug.document.get("on_latest", {}), dict[str, Any], "on_latest")
    for key in keys.keys() - set(_ON_LATEST):
        raise InputError(f"on_latest: {unknown('key', key, _ON_LATEST)}")
    if keys and not bug.document.get("latest"):
        raise InputError("on_latest: name the packages to follow under `latest`")
    return keys


def has_full_set_up(bug: Bug) -> bool:
    """Whether it says how to run with the real checkpoint of its `model`."""
    return "model" in default_groups(bug) and any(each.when.get("scale") == "full" for each in variants(bug))


def compose_config(catalog: Catalog, bug: Bug, values: Mapping[str, Any]) -> dict[str, Any]:
    """The bug's config as plain data. `values` holds overrides whose keys are known to exist."""
    groups = {group: values.get(group, option) for group, option in default_groups(bug).items()}
    body = {key: value for key, value in bug.document.items() if key not in _NOT_IN_THE_BODY}
    body = _with_shell_variables(body)
    options = {group: _group_option(catalog, bug, group, option) for group, option in groups.items()}
    try:
        config = _composed(json.dumps([body, options]))
        state = {
            "env": config.env,
            **typed(bug.document.get("params", {}), dict[str, Any], "params"),
            **values,
            **groups,
        }
        states = [state]
        if groups["scale"] == "dummy" and has_full_set_up(bug) and not body.get("shrink"):
            states.append(state | {"scale": "full"})
            config = cast(DictConfig, OmegaConf.merge(config, _DUMMY_AS_FULL))
        for variant in variants(bug):
            for key in variant.when.keys() - state.keys():
                raise InputError(f"variants: {unknown('parameter', key, state)}")
            if any(variant.when.items() <= each.items() for each in states):
                config = cast(DictConfig, OmegaConf.merge(config, _with_shell_variables(variant.set)))
        config = config.copy()
        if bug.as_latest:
            if "signature" in on_latest(bug):  # all keys of one must hold, so two cannot be merged
                config.signature = None
            config = cast(DictConfig, OmegaConf.merge(config, on_latest(bug)))
        for key in values.keys() - groups.keys():
            is_parameter = key not in (*SETTINGS, "model.path") and not key.startswith(VARIABLES)
            path = f"params.{key}" if is_parameter else key
            OmegaConf.update(config, path, values[key], merge=False)
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except (HydraException, OmegaConfBaseException, TypeError, ValueError) as error:
        where, problem = getattr(error, "full_key", None), str(error).splitlines()[0]
        raise InputError(f"{where}: {problem}" if where else problem) from error


def _with_shell_variables(keys: dict[str, Any]) -> dict[str, Any]:
    """In a command, `${params.x}` is Hydra's to fill in, and `${PORT}` the shell's."""
    commands = {key: keys[key] for key in ("command", "serve") if isinstance(keys.get(key), str)}
    return keys | {key: _FOR_THE_SHELL.sub(r"\\${", text) for key, text in commands.items()}


def _group_option(catalog: Catalog, bug: Bug, group: str, option: str) -> dict[str, Any]:
    options, allowed = catalog.group(group), bug.document.get("allowed")
    takes_any = isinstance(allowed, dict) and allowed.get(group) == {}
    if option not in options and group == "model" and takes_any:  # a path, a model type or a hub id
        return {"name": option, "path": option}
    if option not in options:
        raise unknown(group, option, options)
    return {"name": option, **read_yaml(options[option])}


@cache
def _composed(documents: str) -> DictConfig:
    """The shared settings, each group's option and the bug. They come as JSON, to be cached by content."""
    body, options = json.loads(documents)
    with _own_hydra():
        # Files reach Hydra through its config store, so that one reader vets them all.
        store = ConfigStore.instance()
        store.store(name="settings", node=read_yaml(BUILTIN / "configs" / "config.yaml"))
        for group, option in options.items():
            store.store(group=group, name="chosen", node=option)
        defaults = ["settings", *({group: "chosen"} for group in options), "_self_"]
        store.store(name="bug", node={"defaults": defaults, **body})
        config = compose("bug")
    OmegaConf.set_struct(config, False)
    return config


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra's state is global, and our caller may be a Hydra application. It gets its state back."""
    with _HYDRA_IN_USE:
        Plugins.instance()  # they add Hydra's own configs to the store when first loaded
        store = ConfigStore.instance()
        singletons, stored, resolvers = dict(Singleton._instances), store.repo, dict(BaseContainer._resolvers)
        try:
            for kind in (GlobalHydra, JobRuntime, VersionBase):
                Singleton._instances.pop(kind, None)
            store.repo = {"hydra": stored["hydra"]}
            with initialize(version_base="1.3", config_path=None):
                yield
        finally:
            Singleton._instances, store.repo = singletons, stored
            BaseContainer._resolvers.update(resolvers)
