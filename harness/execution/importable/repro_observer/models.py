"""Puts stand-in checkpoints where the job looks for the real ones. Each job gets copies of its own."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import wraps
from typing import Any

from repro_observer import events, imports

_MAX_COPY_BYTES = 256 << 20
_COMMIT = "0" * 40
# Each holds a base class whose `from_pretrained` takes a path.
_LOADERS = (
    *("configuration_utils", "modeling_utils", "tokenization_utils_base", "processing_utils"),
    *("image_processing_base", "feature_extraction_utils", "video_processing_utils"),
    *("generation.configuration_utils", "models.auto.auto_factory", "models.auto.configuration_auto"),
    *(f"models.auto.{part}_auto" for part in ("tokenization", "processing", "image_processing")),
    *(f"models.auto.{part}_auto" for part in ("feature_extraction", "video_processing")),
)


def stand_in() -> None:
    """For each name that the scenario shrinks."""
    hub = events.scratch_path("state", "home", ".cache", "huggingface", "hub")
    paths: dict[str, str] = {}
    for name, source in events.job["shrunk"].items():
        path = os.path.normpath(os.path.join(events.job["users_folder"], os.path.expanduser(name)))
        if re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            _add_to_hub(hub, name, path_of(source))
        if os.path.exists(path) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            paths |= dict.fromkeys((path, os.path.normpath(name)), path_of(source))
    if os.path.isdir(users_hub := events.job["users_hub"]):  # what the user has downloaded can still be read
        os.makedirs(hub, exist_ok=True)
        for name in os.listdir(users_hub):
            if "--" in name:
                with suppress(FileExistsError):
                    os.symlink(os.path.join(users_hub, name), os.path.join(hub, name))
    if paths:
        _redirect(paths)


def path_of(source: str) -> str:
    own = events.scratch_path("state", "models", hashlib.sha256(os.fsencode(source)).hexdigest()[:12])
    if not os.path.exists(own):
        os.makedirs(os.path.dirname(own), exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(own)) as parent:
            os.mkdir(partial := os.path.join(parent, "model"))
            _fill(partial, source)
            with suppress(OSError):  # another rank was quicker
                os.rename(partial, own)
    return own


def _fill(folder: str, source: str) -> None:
    built = events.job["checkpoints"].get(source) or (events.job["answers"] and _ask(source))
    if not built:  # in a shell or a shared folder, where no harness waits
        options = ["--scale", events.job["model_scale"], "--seed", str(events.job["seed"])]
        # Without the variable the builder would rejoin this job, come here, and start itself without end.
        variables = {**os.environ, "REPRO_JOB": ""}
        subprocess.run(
            [sys.executable, "-m", "repro_models", source, folder, *options], env=variables, check=True
        )
        return
    for entry in os.scandir(built):
        copy: Any = shutil.copytree if entry.is_dir() else shutil.copyfile
        (os.symlink if entry.stat().st_size > _MAX_COPY_BYTES else copy)(entry.path, f"{folder}/{entry.name}")


def _ask(source: str) -> str:
    """The harness builds it for all sides, and ends the run if it cannot."""
    descriptor, question = tempfile.mkstemp(dir=events.scratch_path("questions"))
    with open(descriptor, "w", encoding="utf-8") as file:
        json.dump(source, file)
    os.rename(question, f"{question}.asked")
    while not os.path.islink(f"{question}.answer"):
        time.sleep(0.02)
    return os.readlink(f"{question}.answer")


def _add_to_hub(hub: str, name: str, checkpoint: str) -> None:
    """In the layout of huggingface_hub's cache, within the job's own home."""
    repository = os.path.join(hub, f"models--{name.replace('/', '--')}")
    if not os.path.exists(repository):
        os.makedirs(hub, exist_ok=True)
        partial = tempfile.mkdtemp(dir=hub)
        for folder in ("refs", "snapshots", "blobs"):
            os.mkdir(os.path.join(partial, folder))
        os.symlink(checkpoint, os.path.join(partial, "snapshots", _COMMIT))
        with open(os.path.join(partial, "refs", "main"), "w", encoding="ascii") as file:
            file.write(_COMMIT)
        with suppress(OSError):  # another rank was quicker
            os.rename(partial, repository)


def _redirect(paths: dict[str, str]) -> None:
    """A path is replaced in a program's arguments, and in what transformers is asked to load."""

    def replaced(given: Any) -> Any:
        is_path = isinstance(given, (str, os.PathLike)) and os.fspath(given)
        return (
            (paths.get(os.path.normpath(given)) or paths.get(os.path.abspath(given)) or given)
            if is_path
            else given
        )

    def redirected(load: Any) -> Any:
        def from_pretrained(cls: type, *arguments: Any, **options: Any) -> Any:
            key = "pretrained_model_name_or_path"
            options |= {key: replaced(options[key])} if key in options else {}
            return load(cls, *map(replaced, arguments[:1]), *arguments[1:], **options)

        return classmethod(wraps(load)(from_pretrained))

    def hook(module: Any) -> None:
        for each in list(vars(module).values()):
            is_own_class = isinstance(each, type) and each.__module__ == module.__name__
            if is_own_class and isinstance(method := vars(each).get("from_pretrained"), classmethod):
                each.from_pretrained = redirected(method.__func__)

    for name in _LOADERS:
        imports.after(f"transformers.{name}", hook)
    # As in `--model PATH`, `--model=PATH` and `pretrained=PATH,dtype=auto`.
    for at, word in enumerate(sys.argv[1:], 1):
        if not re.search(r"served.model.name(=| [^-])", f"{sys.argv[at - 1]} {word}"):
            sys.argv[at] = "".join(map(replaced, re.split(r"([=,])", word)))
