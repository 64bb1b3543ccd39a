"""What was asked. The command line, pytest and Python calls all become one of these."""

import shlex
from collections.abc import Iterable

from msgspec import Struct

from harness.model.vocabulary import AILMENTS, Ailment, SymptomKind, Verdict


def _flags(**options: Iterable[str | None]) -> list[str]:
    return [
        word for name, values in options.items() for each in values if each for word in (f"--{name}", each)
    ]


def flag_of(ailment: Ailment) -> str:
    return f"--{ailment.replace('_', '-')}"


class _Request(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    overrides: tuple[str, ...] = ()
    catalogs: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()
    """The caller's own sides: each `--fix` or `--after`."""
    expect: Verdict | None = None
    """The verdict that `fixes` should get, if one was stated."""
    trace: bool = False
    prove: bool = False

    def _command(self, *words: str, **options: Iterable[str | None]) -> str:
        """History tells a user's own trials apart by it, so the order of its words must not change."""
        flags = _flags(catalog=self.catalogs, **options, expect=[self.expect])
        flags += [f"--{name}" for name in ("trace", "prove") if getattr(self, name)]
        return shlex.join(["repro", *words, *self.overrides, *flags])


class RunRequest(_Request, frozen=True, kw_only=True, tag="run"):
    bugs: tuple[str, ...] = ()
    """With none, every bug."""
    sides: tuple[str, ...] = ()
    latest: bool = False
    """Whether to add the side `latest` wherever a bug has it."""
    lock: str | None = None
    """A stored lock, whose packages `latest` gets in place of the newest."""
    builtin: bool = True
    """Whether every bug means the built-in ones too."""
    packages: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    symptoms: tuple[SymptomKind, ...] = ()
    """These three narrow what every bug means."""

    @property
    def command(self) -> str:
        return self._command("run", *self.bugs, side=self.sides, fix=self.fixes, lock=[self.lock])


class ScriptRequest(_Request, frozen=True, kw_only=True):
    """What `check` and `bisect` share."""

    script: str = ""
    """A file or a pytest node id. To `bisect` it may be a bug."""
    words: tuple[str, ...] = ()
    """A command, in place of `script`."""
    serve: str | None = None
    hang: bool = False
    keep: tuple[str, ...] = ()
    compare: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    shrink: tuple[str, ...] = ()
    folder: str | None = None
    """Where a command, a shell file or a server starts, if not in the current folder."""
    requirements: tuple[str, ...] = ()
    match: str | None = None
    python: str | None = None

    def _script_command(self, name: str, *own: str, **options: Iterable[str | None]) -> str:
        shared = _flags(**{"with": self.requirements}, match=[self.match], python=[self.python])
        shared += [*_flags(serve=[self.serve], keep=self.keep), *(["--hang"] if self.hang else [])]
        shared += _flags(compare=self.compare, control=self.control, shrink=self.shrink)
        line = self._command(name, *filter(None, [self.script]), *shared, *own, **options)
        line += f" -- {shlex.join(self.words)}" if self.words else ""
        return f"cd {shlex.quote(self.folder)} && {line}" if self.folder else line


class CheckRequest(ScriptRequest, frozen=True, kw_only=True, tag="check"):
    before: tuple[str, ...]
    leak: bool = False
    slow: bool = False
    high_memory: bool = False

    @property
    def ailments(self) -> list[Ailment]:
        return [each for each in AILMENTS if getattr(self, each)]

    @property
    def command(self) -> str:
        return self._script_command(
            "check", *map(flag_of, self.ailments), before=self.before, after=self.fixes
        )


class BisectRequest(ScriptRequest, frozen=True, kw_only=True, tag="bisect"):
    package: str = ""
    bad: str
    good: str
    repo: str | None = None
    slower: float | None = None
    memory: float | None = None
    """Each in percent."""
    differs: bool = False
    new_failure: bool = False
    as_latest: bool = False

    @property
    def meaning(self) -> list[str]:
        """The flags that say what bad means. With none, it is the bug's signature."""
        percents = {"--slower": self.slower, "--memory": self.memory}
        switches = {"--differs": self.differs, "--new-failure": self.new_failure}
        flags = [f"{flag}={percent:g}" for flag, percent in percents.items() if percent is not None]
        return flags + [flag for flag, is_on in switches.items() if is_on]

    @property
    def command(self) -> str:
        return self._script_command(
            "bisect",
            *self.meaning,
            *(["--as-latest"] if self.as_latest else []),
            package=[self.package],
            bad=[self.bad],
            good=[self.good],
            repo=[self.repo],
        )


Request = RunRequest | CheckRequest | BisectRequest
