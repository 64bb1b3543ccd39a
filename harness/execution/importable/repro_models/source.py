"""What a SOURCE names: a folder, a config.json, a model type or a hub id. This does not import torch."""

from __future__ import annotations

import difflib
import json
import os
import re
import shutil
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

from repro_models import BadInput, Section, one_line

_TOKENIZER = (
    *("tokenizer.json", "tokenizer*.model*", "vocab*.json", "vocab.txt", "tekken.json"),
    *("*piece*.model", "spm*.model", "*.spm", "*.tiktoken", "tiktoken.model", "*.tokenizer"),
)
_PROCESSOR = ("*processor_config.json",)
# Named one by one, so that weights are never fetched or copied, whatever their format.
_COMPANIONS = (
    *_TOKENIZER,
    *_PROCESSOR,
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt"),
    *("normalizer.json", "generation_config.json", "chat_template.*", "additional_chat_templates/*.jinja"),
    *("*_tokenizer/tokenizer*.json", "*_tokenizer/special_tokens_map.json", "*_tokenizer/vocab.txt"),
)


@dataclass(frozen=True)
class Source:
    name: str
    model_type: str
    config_file: Path | None = None  # None for a model type, which stands for its default config
    folder: Path | None = None  # where its tokenizer and processor may be
    remote_code: bool = False

    @property
    def has_tokenizer(self) -> bool:
        return self._has(_TOKENIZER)

    @property
    def has_processor(self) -> bool:
        return self._has(_PROCESSOR)

    def _has(self, patterns: tuple[str, ...]) -> bool:
        return self.folder is not None and any(any(self.folder.glob(each)) for each in patterns)

    def copy_companions(self, out: Path) -> None:
        if self.folder is None:
            return
        for pattern in _wanted(self.remote_code):
            for path in self.folder.glob(pattern):
                target = out / path.relative_to(self.folder)
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, target)


def find(name: str, remote_code: bool = False) -> Source:
    for package in ("torch", "transformers"):
        if find_spec(package) is None:
            raise BadInput(f"building a model needs {package}, which this environment lacks")
    path = Path(name).expanduser()
    if name and path.is_dir():
        return _described_by(name, path / "config.json", path, remote_code)
    if path.is_file():
        return _described_by(name, path, None, remote_code)
    if name.endswith(".json") or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise BadInput(f'unknown model "{name}": no such file or folder')
    if "/" not in name and name in _model_types():
        return Source(name, name)
    folder = fetched(name, remote_code)
    return _described_by(name, folder / "config.json", folder, remote_code)


def _wanted(remote_code: bool) -> tuple[str, ...]:
    return (*_COMPANIONS, "*.py") if remote_code else _COMPANIONS


def _model_types() -> list[str]:
    from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

    return list(CONFIG_MAPPING_NAMES)


def _release() -> str:
    import transformers

    return f"transformers {transformers.__version__}"


def _described_by(name: str, file: Path, folder: Path | None, remote_code: bool) -> Source:
    config = _read(name, file)
    model_type = str(config.get("model_type") or "")
    if "auto_map" in config and remote_code:
        if folder is not None:
            return Source(name, model_type, file, folder, remote_code=True)
        if model_type not in _model_types():
            raise BadInput(f"{name} needs remote code, so give the folder or hub id that holds that code")
    if model_type in _model_types():
        return Source(name, model_type, file, folder)
    if "auto_map" in config:
        raise BadInput(f"{name} needs remote code, which runs only with --remote-code")
    if not model_type:
        raise BadInput(f'{name}: the config has no "model_type"')
    raise BadInput(f'{name}: {_release()} has no model type "{model_type}"')


def _read(name: str, file: Path) -> Section:
    try:
        config = json.loads(file.read_bytes())
    except FileNotFoundError:
        raise BadInput(f"{name} has no config.json") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"{name}: cannot read the config as JSON: {one_line(error)}") from None
    if not isinstance(config, dict):
        raise BadInput(f"{name}: the config is not a JSON object")
    return config


def fetched(name: str, remote_code: bool) -> Path:
    """The model's folder in the hub cache, with all but its weights."""
    from huggingface_hub import constants, hf_hub_download, list_repo_files, try_to_load_from_cache

    # A newer commit would take the user's own cache away from the snapshot that has their weights.
    cache = os.environ.get("REPRO_FETCH_INTO")
    try:
        folder = Path(hf_hub_download(name, "config.json", cache_dir=cache)).parent
    except Exception as error:  # the hub's errors share no base class across its releases
        if isinstance(known := try_to_load_from_cache(name, "config.json"), str):
            return Path(known).parent
        raise BadInput(_not_found(name, error, constants.HF_HUB_OFFLINE)) from None
    try:
        files = list_repo_files(name, revision=folder.name)
    except Exception as error:
        if constants.HF_HUB_OFFLINE or Source(name, "", folder=folder).has_tokenizer:
            return folder
        raise BadInput(f"{name}: cannot fetch its tokenizer: {one_line(error)}") from None
    try:
        for file in files:
            if any(
                fnmatch(file, each) and file.count("/") == each.count("/") for each in _wanted(remote_code)
            ):
                hf_hub_download(name, file, revision=folder.name, cache_dir=cache)
    except Exception as error:
        raise BadInput(f"{name}: cannot fetch {file}: {one_line(error)}") from None
    return folder


def _not_found(name: str, error: Exception, offline: bool) -> str:
    if type(error).__name__ == "GatedRepoError":
        return f"{name} is gated: accept its terms and log in to the hub, or give its config.json"
    hub = (
        "not in the hub cache (offline)" if offline else f"not fetched from the hub ({type(error).__name__})"
    )
    if "/" in name:
        return f'unknown model "{name}": no such file or folder, and {hub}'
    close = difflib.get_close_matches(name, _model_types(), n=1)
    hint = f'; did you mean "{close[0]}"?' if close else ""
    return f'unknown model "{name}": not a file, a folder or a model type of {_release()}, and {hub}{hint}'
