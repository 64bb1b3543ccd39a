"""Seeded checkpoints that stand in for real ones. `repro_models` builds each, within an environment."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import psutil
from packaging.version import Version

from harness import progress
from harness.environment.build import Environment
from harness.environment.cache import Cache
from harness.environment.interpreter import Interpreter
from harness.errors import SetupError
from harness.execution.variables import IMPORTABLE, builders_variables, fetchers_variables
from harness.model import Config, Gpu, StandIn
from harness.scenario.models import describing_files
from harness.text import decode, digest, last_line

_DECIDING = ("transformers", "torch", "tokenizers")
_REFUSED = 2
_SOURCE = "source"
_ROOM_TO_SAVE = 1.6  # transformers copies a model's experts as it saves them


class UnfitModel(SetupError):
    """The source is unknown, needs remote code, or is too large."""


class _Built(msgspec.Struct):
    detail: str


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    detail: str


@dataclass
class Checkpoints:
    """Those of one comparison. All its sides load the same bytes."""

    environments: Sequence[Environment]
    folder: Path
    """Where a relative source starts."""
    cache: Cache
    gpus: Sequence[Gpu] = ()
    copies: Mapping[str, Path] = field(default_factory=dict)
    """Sources that lie elsewhere than they say."""
    used: dict[str, Checkpoint] = field(default_factory=dict)
    """By source."""

    def get(self, source: str, config: Config) -> Checkpoint:
        builder, local = self._oldest(), self.copies.get(source) or self.folder / Path(source).expanduser()
        if unpacked := self.cache.find(packed_source_key(source, config.remote_code)):
            local = local if local.exists() else unpacked[0] / _SOURCE
        is_local = os.path.exists(local)  # noqa: PTH110 (pathlib's raises for a long name)
        options = ["--scale", config.model_scale, "--seed", str(config.seed)]
        if config.model_scale == "dummy" and (layers := config.job_parameters.get("layers")):
            options += ["--layers", str(layers)]
        if config.remote_code:
            options.append("--remote-code")
        code = sorted((IMPORTABLE / "repro_models").glob("*.*"))
        contents = (path.read_bytes().hex() for path in (*code, *describing_files(local)))
        versions = (builder.packages.get(name, "") for name in _DECIDING)
        key = digest("checkpoint", source, *options, *versions, *contents)

        def build(entry: Path) -> None:
            (entry / "model").mkdir()
            limit = ["--max-bytes", str(self._room())]
            words = [str(local) if is_local else source, str(entry / "model"), *options, *limit]
            with progress.step(f"building a {config.model_scale} checkpoint of {source}"):
                (entry / "built.json").write_text(_run_builder(builder, words, entry / "home"), "utf-8")

        entry = self.cache.get(key, f"{config.model_scale} checkpoint of {source}", build)
        built = msgspec.json.decode((entry / "built.json").read_bytes(), type=_Built)
        detail = f"{built.detail}; built by transformers {builder.packages['transformers']}"
        self.used[source] = Checkpoint(entry / "model", detail)
        return self.used[source]

    def paths(self, sources: Iterable[str], config: Config) -> dict[str, Path]:
        return {source: self.get(source, config).path for source in sources}

    def stand_ins(self, config: Config) -> Iterator[StandIn]:
        for source, checkpoint in list(self.used.items()):  # a side that still runs may add one
            names = [name for name, own in config.shrunk.items() if own == source] or [source]
            yield from (StandIn("checkpoint", f"for {name}: {checkpoint.detail}") for name in names)

    def _oldest(self) -> Environment:
        """A newer transformers reads what an older one wrote, and not the other way round."""
        able = [each for each in self.environments if {"transformers", "torch"} <= each.packages.keys()]
        if not able:
            raise UnfitModel("a checkpoint is built by a side's transformers and torch; add them with --with")
        return min(able, key=lambda each: Version(each.packages["transformers"]))

    def _room(self) -> int:
        memory = sum(gpu.memory_bytes for gpu in self.gpus) or psutil.virtual_memory().total
        return min(int(memory / _ROOM_TO_SAVE), shutil.disk_usage(self.cache.root).free)


def packed_source_key(hub_id: str, remote_code: bool) -> str:
    return f"packed-{digest('source of a checkpoint', hub_id, str(remote_code))}"


def fetch_source(hub_id: str, remote_code: bool, python: Interpreter, overlay: Path, entry: Path) -> None:
    """Not the checkpoint itself, which depends on the torch that builds it, and so on the machine."""
    (entry / _SOURCE).mkdir()
    words = [hub_id, str(entry / _SOURCE), *(["--remote-code"] if remote_code else [])]
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as home:
        done = subprocess.run(
            [python.path, "-m", "repro_models.fetch", *words],
            env={**fetchers_variables([overlay], {}), "HOME": home, "REPRO_FETCH_INTO": f"{home}/hub"},
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    if done.returncode:
        raise SetupError(last_line(decode(done.stderr)))


def _run_builder(environment: Environment, words: Sequence[str], home: Path) -> str:
    home.mkdir()
    done = subprocess.run(
        [environment.python.path, "-m", "repro_models", *words],
        env={**builders_variables(environment), "HOME": str(home), "REPRO_FETCH_INTO": str(home / "hub")},
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    shutil.rmtree(home)
    if done.returncode == _REFUSED:
        raise UnfitModel(last_line(decode(done.stderr)).replace("--remote-code", "remote_code=true"))
    if done.returncode:
        raise SetupError(f"no checkpoint could be built of {words[0]}: {last_line(decode(done.stderr))}")
    return decode(done.stdout).splitlines()[-1]
