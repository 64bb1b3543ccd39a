"""Writing a model's weights so that other releases can read them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open

_SHARD = "1GB"


def save(model: Any, out: Path) -> None:
    """In the layout of published checkpoints, unless this release gets that wrong."""
    model.save_pretrained(str(out), max_shard_size=_SHARD)
    if _has_misfiled(model, names_in(out)):
        model.save_pretrained(str(out), max_shard_size=_SHARD, save_original_format=False)
    if model.config.model_type != type(model.config).model_type:
        # 4.57.1 would report Qwen2-VL as its text part, which it does not for the published config.
        config = json.loads((out / "config.json").read_bytes())
        config.get("text_config", {}).pop("model_type", None)
        (out / "config.json").write_text(json.dumps(config, indent=2))


def _has_misfiled(model: Any, saved: set[str]) -> bool:
    """Such as `model.language_model.visual.x` for `model.visual.x`, which a sound release would not find."""
    own, modules = model.state_dict().keys(), dict(model.named_modules())
    paths = (name.split(".") for name in saved - own)
    return any(".".join(path[:2]) in modules and ".".join([path[0], *path[2:]]) in own for path in paths)


def names_in(folder: str | Path) -> set[str]:
    files = (safe_open(file, "pt") for file in Path(folder).glob("*.safetensors"))
    return {name for file in files for name in file.keys()}  # noqa: SIM118 (it is no dict)
