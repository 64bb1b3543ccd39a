"""A scenario and its sides: all that is needed to run one comparison."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from harness.model.config import Config, Packages
from harness.model.envfile import EnvFile
from harness.model.request import Request
from harness.model.vocabulary import LATEST, SideKind, Verdict


@dataclass(frozen=True)
class Release:
    """From the index, with the other packages as they were on the day after it."""

    kind: ClassVar[SideKind] = "release"
    requirement: str


@dataclass(frozen=True)
class Newest:
    """The index's highest release that fits, with the other packages as they are now."""

    kind: ClassVar[SideKind] = "release"
    requirement: str


@dataclass(frozen=True)
class Wheel:
    kind: ClassVar[SideKind] = "wheel"
    path: Path


@dataclass(frozen=True)
class Checkout:
    kind: ClassVar[SideKind] = "checkout"
    path: Path


@dataclass(frozen=True)
class Url:
    """Of a git repository or an archive."""

    kind: ClassVar[SideKind] = "url"
    url: str


@dataclass(frozen=True)
class Patch:
    name: str
    text: str


Source = Release | Newest | Wheel | Checkout | Url


@dataclass(frozen=True)
class Side:
    name: str
    packages: Packages
    lock_file: Path | None = None
    """The committed lock. Without one, `packages` and `sources` are resolved when the side is built."""
    needs_lock: bool = True
    """Whether it is an error if `lock_file` has not been written."""
    envfile: EnvFile | None = None
    """What `packages.envfile` lists."""
    sources: tuple[Source, ...] = ()
    patches: tuple[Patch, ...] = ()
    settings: tuple[str, ...] = ()
    """Variables or parameters that it changes, each as `key=value`."""
    expect: Verdict | None = None
    insists: bool = False
    """The caller stated `expect`, so it holds under any overrides."""
    about: str = ""
    over: "Side | None" = None
    """The side whose environment this one is laid over, where it can be."""
    keeps_pins: bool = True
    """Whether the versions in `over` are kept wherever they fit."""
    keeps_required: bool = False
    """Whether those of `packages.requirements` are, even if the others are not."""
    lock: str | None = None
    """Its lock's text, where a search has put one together."""

    @property
    def kind(self) -> SideKind:
        if self.patches:
            return "patch"
        if self.has_own_envfile:
            return "envfile"
        if self.settings and not self.sources:
            return "setting"
        return self.sources[-1].kind if self.sources else "release"

    @property
    def has_own_envfile(self) -> bool:
        return self.envfile is not None and (self.over is None or self.over.envfile != self.envfile)

    @property
    def is_local(self) -> bool:
        """Whether it installs something that exists only on this machine."""
        return any(isinstance(source, Wheel | Checkout) for source in self.sources)


@dataclass(frozen=True)
class OnLatest:
    """A bug under the keys of its `on_latest`."""

    config: Config
    control: Config | None
    code: str


@dataclass(frozen=True)
class Scenario:
    bug: str
    config: Config
    control: Config | None
    script: Path | None
    """None for a command."""
    folder: Path
    """What a command, a shell file or a server sees as its current folder."""
    code: str
    """The text of the command, the script and the server, and of the code that they name."""
    import_paths: tuple[Path, ...]
    script_digest: str
    """Of the script, and the code of the catalog that it can import."""
    sides: tuple[Side, ...]
    request: Request
    """Narrowed to this scenario alone."""
    overridden: frozenset[str]
    exploring: bool
    cell: dict[str, str] = field(default_factory=dict)
    """In a sweep, the values of the swept keys."""
    with_settings: dict[tuple[str, ...], tuple[Config, Config | None]] = field(default_factory=dict)
    """The config and the control under each side's `settings`."""
    on_latest: OnLatest | None = None
    model_copies: dict[str, Path] = field(default_factory=dict)
    """On a worker: where its copy of each local source of a checkpoint lies."""
    users_variables: tuple[str, ...] = ()
    """The names of those that were set where the request was made."""
    is_step: bool = False
    """Of a search or a proof."""

    @property
    def is_traced(self) -> bool:
        return self.config.trace or self.request.trace

    @property
    def timing_budget(self) -> float:
        """The seconds that may go into comparing speed."""
        if self.config.max_slowdown is not None or self.config.ailment == "slow":
            return math.inf
        return 0 if self.cell and "timing_seconds" not in self.overridden else self.config.timing_seconds

    @property
    def is_timed_by_wall(self) -> bool:
        """Where it measures nothing itself. That runs all of it many times, so it must be asked for."""
        is_given = "timing_seconds" in self.overridden and self.timing_budget > 0
        return is_given or self.timing_budget == math.inf

    def config_of(self, side: Side, on_control: bool = False) -> Config:
        config, control = self.with_settings[side.settings] if side.settings else (self.config, self.control)
        if side.name == LATEST and self.on_latest:
            config, control = self.on_latest.config, self.on_latest.control
        return control if on_control and control else config

    def script_of(self, config: Config) -> Path | None:
        if self.script and config.script != self.config.script:
            return self.folder / config.script.partition("::")[0]
        return self.script

    def is_comparable(self, side: Side) -> bool:
        """A side that runs a script of its own is judged by its checks, and by nothing that `before` did."""
        return side.name != LATEST or self.config_of(side).script == self.config.script


@dataclass(frozen=True)
class Placement:
    """What a scenario needs of this machine, or why it cannot run here."""

    gpus: int = 0
    skip: str | None = None
    cores: int = 1
    """Held only by a job without GPUs."""

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"
