"""What can be said of a model's source before anything is installed."""

import os
import re
from pathlib import Path

from harness.errors import InputError
from harness.model import Config

_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?")
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".onnx", ".h5", ".msgpack")


def require_sources(config: Config, folder: Path) -> None:
    for name, source in config.shrunk.items():
        path = folder / Path(source).expanduser()
        if not (name and source):
            raise InputError("--shrink takes ID or ID=SOURCE")
        if os.path.isdir(path) and not (path / "config.json").is_file():  # noqa: PTH112
            raise InputError(f"{source} holds no config.json")
        if not os.path.exists(path) and (source.endswith(".json") or not _NAME.fullmatch(source)):  # noqa: PTH110
            advice = f"; say what it is, as in {name}=qwen2" if name == source != config.model_source else ""
            raise InputError(
                f"{source}: no such file or folder, and neither a model type nor a hub id{advice}"
            )
    layers = config.params.get("layers", 0) if config.shrunk and config.model_scale == "dummy" else 0
    if not isinstance(layers, int) or layers < 0:
        raise InputError(f"layers: expected a whole number, or 0 for all, got {layers!r}")


def describing_files(source: Path) -> list[Path]:
    """Of a local source: all that a checkpoint is built from, which is all but the weights."""
    files = sorted(source.iterdir()) if os.path.isdir(source) else [source]  # noqa: PTH112
    return [each for each in files if os.path.isfile(each) and each.suffix not in _WEIGHTS]  # noqa: PTH113
