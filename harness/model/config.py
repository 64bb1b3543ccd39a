"""What a bug's config may hold once it is composed. docs/scenarios.md describes each key."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.model.vocabulary import AILMENTS, Ailment, Verdict


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a config."""


@lru_cache(maxsize=4096)  # each stored run asks again
def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def require_regex(pattern: str | None) -> None:
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error


def require_requirements(requirements: Iterable[str]) -> None:
    for requirement in requirements:
        try:
            package_name(requirement)
        except ValueError as error:
            raise ValueError(f"{requirement!r} is not a requirement such as name==1.2") from error


def _is_pattern_within_folder(pattern: str) -> bool:
    is_unfit = any(part == ".." or ("**" in part and part != "**") for part in pattern.split("/"))
    return bool(pattern.strip("./")) and not (pattern.startswith("/") or is_unfit)


class Signature(Section, frozen=True):
    """How the reported failure is recognised. Every key that is given must hold."""

    type: str | None = None
    message: str | None = None
    file: str | None = None
    function: str | None = None
    through: str | None = None
    printed: str | None = None
    check: str | None = None
    outcome: Literal["oom", "timeout"] | None = None
    hang: tuple[str, ...] = ()
    """Places where processes are stuck: each a function, or `function (file)`."""
    leak: bool = False
    slow: bool = False
    high_memory: bool = False

    @property
    def ailment(self) -> Ailment | None:
        return next((each for each in AILMENTS if getattr(self, each)), None)

    @property
    def is_exception(self) -> bool:
        return any((self.type, self.message, self.file, self.function, self.through))

    def __post_init__(self) -> None:
        is_failure = bool(self.is_exception or self.printed or self.check or self.outcome or self.hang)
        if not (is_failure or self.ailment):
            raise ValueError("an empty signature would match any failure")
        if is_failure + sum(getattr(self, each) for each in AILMENTS) > 1:
            raise ValueError(f"`{self.ailment}` is a whole signature, and takes no other key")
        require_regex(self.message)
        require_regex(self.printed)


class Packages(Section, frozen=True):
    """What a lock is resolved from."""

    under_test: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    no_deps: tuple[str, ...] = ()
    python: str = ">=3.11"
    as_of: date | None = None
    envfile: str | None = None
    """A dump of a whole environment. The other keys win over it."""

    def __post_init__(self) -> None:
        require_requirements((*self.under_test, *self.requirements, *self.no_deps))
        SpecifierSet(self.python)


class SideConfig(Section, frozen=True):
    install: tuple[str, ...] = ()
    envfile: str | None = None
    patch: str | tuple[str, ...] = ()
    set: dict[str, Any] = {}
    """Variables or parameters, under the keys by which they are overridden."""
    expect: Verdict = "fixed"
    about: str = ""

    def __post_init__(self) -> None:
        require_requirements(self.install)


class StandIn(Section, frozen=True):
    name: str
    detail: str
    only_on: Literal["cpu"] | None = None
    in_the_cause: bool = False
    """A step of the failure is its code, and not upstream's."""


class Bounds(Section, frozen=True):
    min: float | None = None
    max: float | None = None
    pattern: str | None = None

    def __post_init__(self) -> None:
        require_regex(self.pattern)


class Scale(Section, frozen=True):
    name: str
    downloads: bool


class Model(Section, frozen=True):
    name: str
    path: str


class OnCpu(Section, frozen=True):
    """How an engine runs without a GPU. The stand-in itself is `repro_engines.<backend>`."""

    detail: str
    without: tuple[str, ...] = ()
    """Packages that only a GPU needs, as patterns such as `cupy-*`. They stay in the lock."""


class Backend(Section, frozen=True):
    name: str
    on_cpu: OnCpu | None = None


class Settings(Section, frozen=True):
    """The overrides that every scenario takes."""

    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    device: Literal["auto", "cpu", "cuda"]
    timeout: Annotated[float, Meta(gt=0, le=1e7)]
    repeats: Annotated[int, Meta(ge=1, le=10_000)]
    max_repeats: Annotated[int, Meta(ge=1, le=10_000)]
    env: Literal["pinned", "host"]
    python: str | None
    cores: Annotated[int, Meta(ge=1)]
    fork: bool
    timing_runs: Annotated[int, Meta(ge=1, le=1000)]
    timing_seconds: Annotated[float, Meta(ge=0)]
    max_slowdown: Annotated[float, Meta(ge=0, lt=100)] | None
    max_memory: Annotated[float, Meta(ge=0, le=1e6)] | None
    leak_seconds: Annotated[float, Meta(gt=0, le=1e6)]
    keep_mb: Annotated[float, Meta(ge=0, le=1e9)]
    remote_code: bool

    @property
    def host_python(self) -> str | None:
        """The interpreter whose packages are kept, or None where the lock is built."""
        return (self.python or "python3") if self.env == "host" else None


SETTINGS = Settings.__struct_fields__
GROUPS = ("scale", "model", "backend")
VARIABLES = "variables."
"""What begins the key of an environment variable."""


class Config(Settings, frozen=True):
    title: str
    environment: Packages
    sides: dict[str, SideConfig]
    scale: Scale
    signature: Signature | None = None
    model: Model | None = None
    backend: Backend | None = None
    report: str = ""
    script: str = "repro.py"
    pytest: bool = False
    workload: dict[str, Any] = {}
    """In place of a script: the `name` of a built-in workload, and its keys."""
    command: str | None = None
    serve: str | None = None
    hang: bool = False
    trace: bool = False
    keep: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    shrink: tuple[str, ...] = ()
    dummy_as_full: bool = False
    """The script runs as it does at `scale=full`, and its `model.path` resolves to the dummy checkpoint."""
    latest: tuple[str, ...] = ()
    locks: str = "locks"
    needs_lock: bool = True
    params: dict[str, Any] = {}
    allowed: dict[str, list[Any] | Bounds] = {}
    control: dict[str, Any] = {}
    checks: tuple[str, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()
    engine_on_cpu: bool = False
    variables: dict[str, str] = {}
    preload: tuple[str, ...] = ()
    gpus: Annotated[int, Meta(ge=0)] = 0
    gpus_if_any: Annotated[int, Meta(ge=1)] = 1
    cpu_only: str | None = None
    skip: str | None = None

    def __post_init__(self) -> None:
        require_requirements(self.latest)
        for key in ("command", "serve"):
            if (text := getattr(self, key)) is not None and (not text.strip() or "\0" in text):
                raise ValueError(f"`{key}` holds no command that a shell can run")
        if self.hang and self.ailment:
            raise ValueError(f"give `hang` or `signature.{self.ailment}`, and not both")
        if self.command and (self.script != "repro.py" or self.pytest):
            raise ValueError("give `command` or `script`, and not both")
        for key in ("keep", "compare"):
            for pattern in getattr(self, key):
                if not _is_pattern_within_folder(pattern):
                    raise ValueError(f"{key}: {pattern!r} is not a pattern for files within the job's folder")

    @property
    def is_shell_file(self) -> bool:
        return self.script.lower().endswith((".sh", ".bash"))

    @property
    def uses_shell(self) -> bool:
        """Then it starts in a view of the user's folder, where a Python script starts in an empty one."""
        return bool(self.command or self.serve or self.is_shell_file)

    @property
    def model_scale(self) -> str:
        return self.scale.name if self.scale.name in ("dummy", "full") else "tiny"

    @property
    def shrunk(self) -> dict[str, str]:
        """Each id or path that resolves to a stand-in, and the source of that."""
        entries = (each.partition("=") for each in self.shrink if self.model_scale != "full")
        return {name: source if equals else name for name, equals, source in entries}

    @property
    def downloads(self) -> bool:
        """The hub would replace a stand-in with the real checkpoint."""
        return self.scale.downloads and not self.shrunk

    @property
    def uses_model_path(self) -> bool:
        return self.scale.downloads or self.dummy_as_full

    @property
    def ailment(self) -> Ailment | None:
        return self.signature.ailment if self.signature else None

    @property
    def preloaded(self) -> tuple[str, ...]:
        """A fork has a lower peak, so a side that could fork would seem smaller than one that could not."""
        is_weighed = self.ailment == "high_memory" or self.max_memory is not None
        return self.preload if self.fork and not is_weighed else ()

    @property
    def looks_for_hang(self) -> bool:
        return self.hang or bool(self.signature and self.signature.hang)

    @property
    def parameters(self) -> dict[str, Any]:
        """Everything that tells one cell of a bug from another."""
        groups = {group: option.name for group in GROUPS if (option := getattr(self, group))}
        path = {"model.path": self.model.path} if self.model and self.uses_model_path else {}
        return {**groups, **path, **self.params, "seed": self.seed}

    @property
    def job_parameters(self) -> dict[str, Any]:
        """What the script reads. A workload's keys are given even where they are no parameters."""
        return self.parameters | self.workload | ({"scale": "full"} if self.dummy_as_full else {})

    @property
    def model_source(self) -> str:
        return str(self.workload.get("model") or (self.model.path if self.model else ""))

    def stand_ins_on(self, device: str) -> tuple[StandIn, ...]:
        declared = [each for each in self.stand_ins if each.only_on in (None, device)]
        if self.backend and (engine := self.engine_on(device)):
            declared.append(StandIn(f"{self.backend.name} on a CPU", engine.detail, "cpu"))
        return tuple(declared)

    def engine_on(self, device: str) -> OnCpu | None:
        """The backend's stand-in, if it is in use."""
        return self.backend.on_cpu if self.backend and self.engine_on_cpu and device == "cpu" else None


class Variant(Section, frozen=True):
    """Keys that change when the parameters have certain values."""

    when: dict[str, Any]
    set: dict[str, Any]
