"""What `shell` and `share` work on: a bug, or a stored comparison rebuilt from its records."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import structs

from harness.environment.bases import Base
from harness.environment.build import Builder
from harness.environment.cache import Cache
from harness.environment.checkouts import Snapshot
from harness.environment.lockfile import Lock, Pin, Resolved, requirements_text
from harness.environment.reported import on_python
from harness.environment.sources import locate
from harness.errors import InputError, SetupError, unknown
from harness.execution.checkpoints import Checkpoints
from harness.execution.description import Job
from harness.execution.placement import Devices
from harness.model import (
    BEFORE,
    SETTINGS,
    BisectRequest,
    Checkout,
    CheckRequest,
    Comparison,
    Config,
    Location,
    Patch,
    Run,
    RunRequest,
    Scenario,
    Side,
    package_name,
)
from harness.redaction import HIDDEN, is_secret
from harness.report import wording
from harness.results.folder import RECORDS
from harness.results.reading import file_beside, read_records
from harness.scenario.catalog import find_catalog
from harness.selection import select_one
from harness.text import decode, exact_text


@dataclass(frozen=True)
class Subject:
    scenario: Scenario
    configs: dict[str, Config]
    """By side."""
    builder: Builder
    cache: Cache
    comparison: Comparison | None = None
    """None for a bug."""
    has_changed: bool = False
    """Whether the script is no longer the one that the comparison ran."""
    models: Sequence[str] = ()
    """The sources of the checkpoints that the comparison built."""

    def side(self, name: str) -> Side:
        for side in self.scenario.sides:
            if side.name == name:
                return side
        raise unknown("side", name, self.configs)

    def job(self, side: Side, devices: Devices) -> Job:
        """All that the side needs to run. Both commands start from this."""
        config = self.configs[side.name]
        device = "cuda" if devices.gpus else "cpu"
        job = Job(self.scenario, config, self.builder.build(config, side, device), devices)
        if not (sources := [*config.shrunk.values(), *self.models]):
            return job
        environments = []
        for each in self.scenario.sides:
            with suppress(SetupError):
                environments.append(self.builder.build(self.configs[each.name], each, device))
        checkpoints = Checkpoints(environments, self.scenario.folder, self.cache, devices.gpus)
        models = checkpoints.paths(sources, config)
        return replace(
            job,
            models=models,
            config=structs.replace(config, stand_ins=(*config.stand_ins, *checkpoints.stand_ins(config))),
        )


def find_subject(asked: RunRequest, cache: Cache, may_rebuild: bool = False) -> Subject:
    """The first of `asked.bugs` may be a results folder. Any other word then chooses within it."""
    if not asked.bugs:
        raise InputError("name a bug or a results folder")
    first, *others = asked.bugs
    if _is_results(first, asked.catalogs):
        if asked.fixes:
            raise InputError("--fix is for a bug; a results folder has the sides that it ran")
        return _stored(Path(first), [*others, *asked.overrides], asked.catalogs, cache, may_rebuild)
    if others:
        raise InputError(f"{others[0]!r} is not of the form key=value")
    scenario = select_one(asked)
    return Subject(
        scenario, {side.name: scenario.config_of(side) for side in scenario.sides}, Builder(cache), cache
    )


def local_file(pin: Pin) -> Path | None:
    """Where a package lies that no other machine can fetch."""
    url = urlsplit(pin.requirement.url or "")
    return Path(unquote(url.path)) if url.scheme.endswith("file") else None


def _is_results(word: str, catalogs: Sequence[str]) -> bool:
    if "/" in word or os.path.isfile(Path(word, RECORDS)):  # noqa: PTH113 (pathlib's raises for a long name)
        return True
    return os.path.isdir(word) and word not in find_catalog(catalogs).group("bug")  # noqa: PTH112


def _stored(
    results: Path, words: Sequence[str], catalogs: tuple[str, ...], cache: Cache, may_rebuild: bool
) -> Subject:
    damaged: list[str] = []
    records = list(read_records(results, damaged))
    found = [(record, at) for record, at in records if isinstance(record, Comparison)]
    found = [(record, at) for record, at in found if not record.is_step] or found
    if not found:
        raise InputError(
            f"{results}: no finished comparison in it{''.join(f'; {each}' for each in damaged[:1])}"
        )
    comparison, location = _chosen(results, found, words)
    own = (each for each, _ in records if isinstance(each, Run) and each.comparison == comparison.comparison)
    runs = {run.side: run for run in own if not (run.control or run.repeat)}
    for name in comparison.sides:
        if name not in runs or not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{location.file}: the record of the side {name!r} is missing or damaged")
    scenario = _scenario_of(comparison, runs[BEFORE], catalogs)
    configs = {name: _config_of(runs[name], scenario.config) for name in comparison.sides}
    sides: list[Side] = []
    for name, config in configs.items():
        patches = tuple(
            Patch(f"{name}-{number}.patch", exact_text(_kept(location, f"patches/{digest}.patch")))
            for number, digest in enumerate(runs[name].patches, 1)
        )
        sides.append(Side(name, config.environment, patches=patches, over=sides[0] if sides else None))
    config = configs[BEFORE]
    # The digest covers the command as it was typed, with its secrets.
    is_known = runs[BEFORE].script and HIDDEN not in f"{config.command}{config.serve}"
    return Subject(
        scenario=replace(scenario, config=config, sides=tuple(sides)),
        configs=configs,
        builder=_StoredBuilder(cache, runs, location, may_rebuild),
        cache=cache,
        models=list(dict.fromkeys(source for run in runs.values() for source in run.models)),
        comparison=comparison,
        has_changed=bool(is_known) and runs[BEFORE].script != scenario.script_digest,
    )


def _chosen(
    results: Path, found: Sequence[tuple[Comparison, Location]], words: Sequence[str]
) -> tuple[Comparison, Location]:
    if any(isinstance(each.request, BisectRequest) for each, _ in found):
        raise InputError(f"{results} holds a bisection; give the results of `run` or `check`")
    fitting = [
        (each, at) for each, at in found if set(words) <= {each.bug, each.comparison, *each.request.overrides}
    ]
    if len(fitting) == 1:
        return fitting[0]
    if len(folders := sorted({at.file.parent for _, at in fitting})) > 1:
        raise InputError(f"{results} holds {len(folders)} runs; name one, such as {folders[-1]}")
    by_name = {wording.name(each) for each, _ in fitting or found}
    is_clear = len(by_name) == len(fitting or found)
    names = wording.listed(sorted(by_name) if is_clear else [each.comparison for each, _ in found], 4)
    if fitting:
        raise InputError(f"{results} holds {len(fitting)} comparisons; add the words of one: {names}")
    raise InputError(f"{results} did not run {' '.join(words)}; it holds: {names}")


def _scenario_of(comparison: Comparison, before: Run, catalogs: tuple[str, ...]) -> Scenario:
    """For its script and folder. The files that its sides came from may be gone, so none is asked for."""
    request = structs.replace(
        comparison.request, fixes=(), expect=None, catalogs=catalogs or comparison.request.catalogs
    )
    if isinstance(request, CheckRequest):
        under_test = before.config.get("environment", {}).get("under_test")
        return select_one(structs.replace(request, before=tuple(under_test or ["unused==0"])))
    return select_one(structs.replace(request, sides=()))


def _config_of(run: Run, today: Config) -> Config:
    """A setting that is newer than the record has today's value, and a secret is the user's own."""
    try:
        config = msgspec.convert({name: getattr(today, name) for name in SETTINGS} | run.config, Config)
    except msgspec.ValidationError as error:
        raise InputError(f"the stored config of {run.side} cannot be read: {error}") from error
    hidden = {name: os.environ.get(name, "") for name in config.variables if is_secret(name)}
    return structs.replace(config, variables=config.variables | hidden)


def _kept(location: Location, name: str) -> bytes:
    if path := file_beside(location, name):
        return path.read_bytes()
    raise InputError(f"{location.file.parent}: {name} is missing")


class _StoredBuilder(Builder):
    """Installs the locks that were stored, and resolves nothing."""

    def __init__(self, cache: Cache, runs: dict[str, Run], location: Location, may_rebuild: bool) -> None:
        super().__init__(cache)
        self._runs, self._location, self._may_rebuild = runs, location, may_rebuild

    def resolved(self, base: Base, side: Side) -> Resolved:
        run = self._runs[side.name]
        if not (run.lock and run.python):
            raise SetupError(f"{side.name} never ran, so it has no lock: {run.judgement.failure}")
        try:
            pins = Lock(decode(_kept(self._location, f"locks/{run.lock}.txt"))).all_pins
        except ValueError as error:
            raise InputError(f"{self._location.file.parent}: locks/{run.lock}.txt is damaged") from error
        packages = on_python(side.packages, run.python.rpartition(".")[0])
        # The config names neither a side's own releases, nor the packages of a checkout or an ENVFILE.
        installs = run.config["sides"].get(side.name, {}).get("install", ())
        tested = {*map(package_name, (*packages.under_test, *installs))}
        tested |= {pin.name for pin in pins if pin.requirement.url or packages.envfile}
        if not base.is_locked:  # of a bug's lock, a run on the host took only a part
            tested |= {pin.name for pin in pins if pin.version == run.packages.get(pin.name)}
        gone = {pin.name: pin for pin in pins if _is_gone(pin)}
        for revision in run.checkouts if gone and self._may_rebuild else ():
            again = locate(Checkout(Path(revision.path)), base.python_for(packages), self._cache)
            (pin,) = Lock(again.requirement).all_pins
            pins = [pin if each.name == pin.name else each for each in pins]
            gone.pop(pin.name, None)
        if gone:
            raise SetupError(f"the wheel of {min(gone)} that {side.name} ran is no longer kept; run it again")
        return Resolved(
            structs.replace(packages, under_test=tuple(sorted(tested))),
            Lock(requirements_text(pins)),
            tuple(Snapshot(revision, "") for revision in run.checkouts),
        )


def _is_gone(pin: Pin) -> bool:
    path = local_file(pin)
    return path is not None and path.suffix == ".whl" and not path.exists()
