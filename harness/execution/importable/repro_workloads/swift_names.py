"""What ms-swift calls a checkpoint. It goes by a model's name, which a stand-in's folder lacks."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def is_release_3() -> bool:
    return find_spec("swift.llm") is not None


def swift_api(name: str, module_in_4: str = "swift") -> Any:
    """Release 4 spread `swift.llm` over several modules."""
    return getattr(import_module("swift.llm" if is_release_3() else module_in_4), name)


def swift_names(config: Any) -> dict[str, str]:
    """`model_type` and `template` for a config of transformers; empty if ms-swift lacks the architecture."""
    architecture = (config.architectures or [""])[0]
    registry = swift_api("MODEL_MAPPING", "swift.model")
    fitting = [name for name, meta in registry.items() if architecture in (meta.architectures or ())]
    if not fitting:
        return {}
    # Fine-tunes share their base's architecture, and have longer names.
    name = config.model_type if config.model_type in fitting else min(fitting, key=len)
    templates = (getattr(each, "template", None) for each in (registry[name], *registry[name].model_groups))
    return {"model_type": name, "template": next(filter(None, templates), "default")}
