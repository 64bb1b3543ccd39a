"""From the words on a command line to scenarios, before anything is installed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from msgspec import structs

from harness import progress
from harness.environment.interpreter import host_interpreter
from harness.errors import InputError, unknown
from harness.scenario.catalog import Bug, Catalog
from harness.scenario.launcher import Launcher, Local, split_launcher
from harness.scenario.overrides import parse_sweep
from harness.scenario.resolve import Scenario, explores, resolve_sweep
from harness.scenario.schema import Signature, require_requirements
from harness.scenario.script import ScriptOptions, bug_from_script
from harness.scenario.sides import check_sides, choose_sides, laid_over, latest_side, with_installed


@dataclass
class Selected:
    sweeps: list[Iterator[Scenario]] = field(default_factory=list)
    """Each bug's cells. Without a sweep there is one."""
    launcher: Launcher = field(default_factory=Local)
    refused: dict[str, str] = field(default_factory=dict)
    """With `--all`, one bad file does not stop the other bugs."""
    gated: bool = False
    """Whether a scenario that has been taken so far has a limit on slowdown."""

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(f"{bug}: {why}" for bug, why in self.refused.items())

    @property
    def scenarios(self) -> Iterator[Scenario]:
        for scenario in chain.from_iterable(self.sweeps):
            self.gated |= scenario.config.max_slowdown is not None
            yield scenario


def select(
    words: Sequence[str],
    catalogs: Sequence[Path],
    every_bug: bool = False,
    sides: Sequence[str] = (),
    fixes: Sequence[str] = (),
) -> Selected:
    catalog = Catalog.including(catalogs)
    launcher, words = split_launcher(catalog, words)
    named = words.pop(0) if words and "=" not in words[0] else None
    if every_bug and (named or fixes):
        raise InputError("--all takes neither a bug's name nor --fix")
    if words and words[0] in catalog.group("bug"):
        raise InputError("name one bug, or run them all with --all")
    if not (every_bug or named):
        raise InputError(f"name a bug: {', '.join(sorted(catalog.group('bug')))}")

    def with_sides(scenario: Scenario) -> Scenario:
        latest = latest_side(scenario.config, scenario.sides)
        return replace(scenario, sides=choose_sides(scenario.sides, latest, sides, fixes))

    return _select(catalog, [named] if named else (), words, launcher, with_sides)


def select_for_nightly(words: Sequence[str], catalogs: Sequence[Path], with_latest: bool) -> Selected:
    catalog = Catalog.including(catalogs)
    launcher, words = split_launcher(catalog, words)
    named = list(dict.fromkeys(word for word in words if "=" not in word))
    for bug_id in named:
        if bug_id not in catalog.group("bug"):
            raise unknown("bug", bug_id, catalog.group("bug"))

    def with_sides(scenario: Scenario) -> Scenario:
        latest = latest_side(scenario.config, scenario.sides) if with_latest else ()
        return replace(scenario, sides=(*scenario.sides, *latest))

    return _select(catalog, named, [word for word in words if "=" in word], launcher, with_sides)


def _select(
    catalog: Catalog,
    named: Sequence[str],
    overrides: Sequence[str],
    launcher: Launcher,
    with_sides: Callable[[Scenario], Scenario],
) -> Selected:
    axes, selected = parse_sweep(overrides), Selected(launcher=launcher)
    for bug_id in named or sorted(catalog.group("bug")):
        try:
            cells = map(with_sides, resolve_sweep(catalog, catalog.bug(bug_id), axes))
            selected.sweeps.append(_tried_on_first(cells, launcher))
        except InputError as error:
            selected.refused[bug_id] = str(error)
    if not selected.sweeps:
        raise InputError(next(iter(selected.refused.values())))
    for problem in selected.problems:
        progress.say(f"repro: {problem}")
    return selected


def select_one(words: Sequence[str], catalogs: Sequence[Path]) -> Scenario:
    return _only(select(words, catalogs))


def select_script(
    script: ScriptOptions,
    before: Sequence[str],
    after: Sequence[str],
    words: Sequence[str],
    catalogs: Sequence[Path],
) -> tuple[Bug, Selected]:
    catalog = Catalog.including([folder for folder in catalogs if (folder / "configs").is_dir()])
    launcher, words = split_launcher(catalog, words)
    axes = parse_sweep(words)
    bug = bug_from_script(script, before, [axis[0] for axis in axes])
    releases = [word for each in before for word in ("--before", each)]

    def with_sides(scenario: Scenario) -> Scenario:
        side = replace(scenario.sides[0], lock_file=None, install=tuple(before), arguments=())
        command = ("repro", "check", *script.arguments, *scenario.command[3:], *releases)
        return replace(
            scenario, sides=check_sides(side, after), command=command, exploring=explores(scenario.cell)
        )

    cells = map(with_sides, resolve_sweep(catalog, bug, axes))
    return bug, Selected([_tried_on_first(cells, launcher)], launcher)


def bisect_scenario(
    subject: ScriptOptions, package: str, words: Sequence[str], catalogs: Sequence[Path]
) -> Scenario:
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", package):
        raise InputError(f"--package: {package!r} is not a package's name")
    if subject.path.is_file() or subject.path.suffix == ".py":
        scenario = _only(select_script(subject, [package], (), words, catalogs)[1])
        return replace(scenario, command=("repro", "bisect", *subject.arguments, *words))
    if subject.python:
        raise InputError("--python is for a script; a bug's config states its Pythons")
    scenario = select_one([subject.script, *words], catalogs)
    config, before = scenario.config, scenario.sides[0]
    try:
        if subject.match:
            config = structs.replace(config, signature=Signature(printed=subject.match))
        require_requirements(subject.requirements)
    except ValueError as error:
        raise InputError(str(error)) from error
    if subject.requirements:
        before = laid_over(before)
        before = replace(before, packages=with_installed(before.packages, subject.requirements))
    command = ("repro", "bisect", *scenario.command[2:], *subject.arguments[1:])
    return replace(scenario, config=config, sides=(before,), command=command)


def _tried_on_first(cells: Iterator[Scenario], launcher: Launcher) -> Iterator[Scenario]:
    """The cells are made lazily; making the first now brings out any mistake in the arguments."""
    first = next(cells)
    if first.config.env == "host" and isinstance(launcher, Local):
        host_interpreter(first.config.python)
    for side in first.sides:
        if isinstance(side.source, Path) and not isinstance(launcher, Local):
            raise InputError(
                f"{side.about} exists only here; give the cluster a patch, a release or a git URL"
            )
    return chain([first], cells)


def _only(selected: Selected) -> Scenario:
    scenario = next(selected.scenarios)
    if scenario.cell or not isinstance(selected.launcher, Local):
        raise InputError("only `run` and `check` take a sweep or a launcher")
    return scenario
