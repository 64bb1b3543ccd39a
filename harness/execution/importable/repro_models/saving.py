"""Writing a model's weights so that other releases can read them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from safetensors import safe_open

_SHARD = "1GB"


def save(model: Any, out: Path) -> None:
    """In the layout of published checkpoints, unless this release gets that wrong."""
    model.save_pretrained(str(out), max_shard_size=_SHARD)
    own, modules = model.state_dict().keys(), dict(model.named_modules())
    for name in names_in(out) - own:
        # Such as `model.language_model.visual.x` for `model.visual.x`, which a sound release would not find.
        parts = name.split(".")
        if ".".join(parts[:2]) in modules and ".".join([parts[0], *parts[2:]]) in own:
            model.save_pretrained(str(out), max_shard_size=_SHARD, save_original_format=False)
            return


def names_in(folder: str | Path) -> set[str]:
    files = (safe_open(file, "pt") for file in Path(folder).glob("*.safetensors"))
    return {name for file in files for name in file.keys()}  # noqa: SIM118 (it is no dict)
