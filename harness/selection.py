"""From a request to its scenarios, before anything is installed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from msgspec import structs

from harness import progress
from harness.environment.bases import HostBase, base_for
from harness.environment.lockfile import read_pins
from harness.errors import InputError, SetupError
from harness.model import (
    LATEST,
    BisectRequest,
    CheckRequest,
    Newest,
    Release,
    Request,
    RunRequest,
    Scenario,
    ScriptRequest,
    Side,
    Signature,
    package_name,
    require_requirements,
)
from harness.scenario import ends, sides
from harness.scenario.catalog import Catalog, catalog_folders, find_catalog
from harness.scenario.inline_metadata import require_python
from harness.scenario.launcher import Launcher, Local, split_launcher
from harness.scenario.overrides import Override, parse_sweep
from harness.scenario.resolve import explores, resolve_sweep
from harness.scenario.script import bug_from_script, script_path
from harness.scenario.signatures import require_matchable
from harness.scenario.traits import matching
from harness.scenario.workloads import workload_of

Axes = Sequence[Sequence[Override]]


@dataclass(frozen=True)
class Selection:
    first: Scenario
    scenarios: Iterable[Scenario]
    """Each cell of each bug, made when it is asked for."""
    launcher: Launcher
    refused: dict[str, str]
    """Of several bugs, one with a bad file does not stop the others."""

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(f"{bug}: {why}" for bug, why in self.refused.items())


def select(request: Request) -> Selection:
    if request.expect and not request.fixes:
        raise InputError("--expect is the verdict of a --fix or an --after, and none is given")
    if isinstance(request, CheckRequest):  # `--save` makes its catalog
        folders = catalog_folders(request.catalogs)
        catalog = Catalog.including([folder for folder in folders if (folder / "configs").is_dir()])
    else:
        catalog = find_catalog(request.catalogs)
    launcher, words = split_launcher(catalog, request.overrides)
    axes = parse_sweep(words)
    sweeps, refused = [], {}
    for subject in _subjects(request, catalog):
        try:
            cells = _cells(request, subject, catalog, axes)
            first = next(cells)  # making it now brings out any mistake
            _require_runnable(first, launcher)
            sweeps.append((first, cells))
        except InputError as error:
            refused[subject] = str(error)
    if not sweeps:
        raise InputError(next(iter(refused.values())))
    scenarios = chain.from_iterable(chain([first], cells) for first, cells in sweeps)
    selection = Selection(sweeps[0][0], scenarios, launcher, refused)
    for problem in selection.problems:
        progress.say(f"repro: {problem}")
    return selection


def select_one(request: Request) -> Scenario:
    """For a command that takes neither a sweep nor a launcher."""
    elsewhere = tuple(word for word in request.overrides if word != "launcher=local")
    refuse_unused(structs.replace(request, overrides=elsewhere), ["launcher"])
    scenario = select(request).first
    if scenario.cell:
        raise InputError("only `run`, `check` and `nightly` take a sweep")
    return scenario


def refuse_unused(request: Request, keys: Collection[str]) -> None:
    for word in request.overrides:
        if re.split(r"[.=]", word.removeprefix("params."))[0].strip() in keys:
            raise InputError(f"{word}: this command does not use that setting")


def _subjects(request: Request, catalog: Catalog) -> list[str]:
    if not isinstance(request, RunRequest):
        return [request.script]
    if not request.bugs:
        return matching(catalog, request)
    narrowing = {
        "--no-builtin": not request.builtin,
        "--package": request.packages,
        "--backend": request.backends,
        "--symptom": request.symptoms,
    }
    for flag, given in narrowing.items():
        if given:
            raise InputError(f"{flag} narrows a run of all bugs; leave it out when you name one")
    return [catalog.file_of(bug).stem for bug in dict.fromkeys(request.bugs)]


def _cells(request: Request, subject: str, catalog: Catalog, axes: Axes) -> Iterator[Scenario]:
    if isinstance(request, RunRequest):
        cells = resolve_sweep(catalog, catalog.bug(subject), axes, request)
        return (_with_chosen_sides(cell, request) for cell in cells)
    if isinstance(request, CheckRequest):
        return _cells_of_script(request, catalog, axes)
    timing = ("timing_runs", "timing_seconds") if request.slower is None else ()
    refuse_unused(request, (*timing, "max_slowdown", "max_memory"))
    request = ends.checked(request)
    if request.words or script_path(request).is_file() or script_path(request).suffix in (".py", ".sh"):
        if request.as_latest:
            raise InputError("--as-latest is for a bug of a catalog")
        return _cells_of_script(request, catalog, axes)
    bug = replace(catalog.bug(subject), as_latest=request.as_latest)
    if bug.as_latest and not bug.document.get("latest"):
        raise InputError(f"--as-latest: {subject} has no side `latest`")
    cells = resolve_sweep(catalog, bug, axes, request)
    return (_with_script_options(cell, request) for cell in cells)


def _with_chosen_sides(scenario: Scenario, request: RunRequest) -> Scenario:
    latest = sides.latest_side(scenario)
    if request.sides or request.fixes:
        chosen = sides.named_sides((*scenario.sides, *latest), request.sides)
    else:
        chosen = (*scenario.sides, *latest) if request.latest else scenario.sides
    names = tuple(side.name for side in chosen)
    if request.lock is not None:
        if LATEST not in names:
            raise InputError(f"--lock is for the side {LATEST}; add --side {LATEST}")
        chosen = tuple(_locked(side, Path(request.lock)) if side.name == LATEST else side for side in chosen)
    fixes = tuple(sides.sides_of_fixes(chosen[0], "fix", request.fixes, request.expect))
    for fix in fixes:
        if fix.name in names:
            raise InputError(f"--fix needs the name {fix.name!r}, which --side has taken")
    unfiltered = {"builtin": True, "packages": (), "backends": (), "symptoms": ()}
    narrowed = structs.replace(
        scenario.request, bugs=(scenario.bug,), sides=names, latest=False, **unfiltered
    )
    if scenario.on_latest and LATEST in names:
        scenario = replace(scenario, code=f"{scenario.code}\n{scenario.on_latest.code}")
    return replace(scenario, sides=(*chosen, *fixes), request=narrowed)


def _locked(latest: Side, path: Path) -> Side:
    try:
        lock = read_pins(path)
    except SetupError as error:
        raise InputError(f"--lock {str(error).partition('; ')[0]}") from error
    followed = [each.requirement for each in latest.sources if isinstance(each, Newest)]
    if missing := set(map(package_name, followed)) - {pin.name for pin in lock.all_pins}:
        raise InputError(f"--lock {path}: it has no {min(missing)}, so it is no lock of this side")
    packages = sides.with_installed(latest.packages, followed)
    return replace(latest, packages=packages, lock=lock.text, about=f"the packages of {path.name}")


def _cells_of_script(
    request: CheckRequest | BisectRequest, catalog: Catalog, axes: Axes
) -> Iterator[Scenario]:
    if isinstance(request, CheckRequest):
        sources, envfile = sides.read_before(request.before)
        request = structs.replace(request, before=sides.repeatable_before(request.before))
        is_plain = not envfile and all(isinstance(each, Release) for each in sources)
        about = "" if is_plain else ", ".join(request.before)
        if not (sources or envfile):
            raise InputError("give the release that shows the bug as `before`")
    else:
        (sources, envfile), about = ends.needs_of_script(request), ""
    bug = bug_from_script(request, sources, envfile, [axis[0] for axis in axes])
    if request.script and not workload_of(request):
        node = "".join(request.script.partition("::")[1:])
        request = structs.replace(request, script=f"{script_path(request)}{node}")
    for cell in resolve_sweep(catalog, bug, axes, request):
        side = replace(cell.sides[0], lock_file=None, sources=sources, about=about)
        # The user did not choose what a workload brings, so it must not differ between sides unasked.
        side = replace(side, keeps_required=bool(cell.config.workload))
        fixes = sides.sides_of_fixes(side, "after", request.fixes, request.expect)
        asked = (
            structs.replace(cell.request, folder=str(cell.folder)) if cell.config.uses_shell else cell.request
        )
        yield replace(cell, sides=(side, *fixes), exploring=explores(cell.cell), request=asked)


def _with_script_options(scenario: Scenario, request: ScriptRequest) -> Scenario:
    """A catalog bug, with the `--match` and `--with` of a bisection."""
    if request.python:
        raise InputError("--python is for a script; a bug's config states its Pythons")
    if request.serve:
        raise InputError("--serve is for a script or a command; a bug's config states its server")
    config, before = scenario.config, scenario.sides[0]
    config = structs.replace(
        config,
        hang=config.hang or request.hang,
        keep=(*config.keep, *request.keep),
        compare=(*config.compare, *request.compare),
        shrink=(*config.shrink, *request.shrink),
    )
    try:
        if request.match:
            require_matchable(signature := Signature(printed=request.match))
            config = structs.replace(config, signature=signature)
        require_requirements(request.requirements)
    except ValueError as error:
        raise InputError(str(error)) from error
    if request.requirements:
        before = sides.laid_over(before)
        before = replace(before, packages=sides.with_installed(before.packages, request.requirements))
    return replace(scenario, config=config, sides=(before,))


def _require_runnable(scenario: Scenario, launcher: Launcher) -> None:
    if isinstance(launcher, Local):
        base = base_for(scenario.config.host_python)
        for side in scenario.sides if isinstance(base, HostBase) else ():
            # A bug that names its packages under test takes only those to the host, as ever.
            if side.has_own_envfile and (side.over or not (side.lock_file and side.packages.under_test)):
                raise InputError(
                    f"{side.name}: an ENVFILE is a whole environment, so it cannot go with env=host"
                )
        if isinstance(base, HostBase) and isinstance(scenario.request, ScriptRequest) and scenario.script:
            require_python(scenario.script, base.python.version)
        return
    for side in scenario.sides:
        if side.is_local:
            raise InputError(
                f"{side.about} exists only here; give the cluster a patch, a release or a git URL"
            )
