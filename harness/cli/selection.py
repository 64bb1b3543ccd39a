"""From the words on a command line to scenarios, before anything is installed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from harness import progress
from harness.environment.interpreter import host_interpreter
from harness.errors import InputError
from harness.scenario.catalog import Bug, Catalog
from harness.scenario.overrides import parse_overrides
from harness.scenario.resolve import Scenario, resolve
from harness.scenario.schema import Signature, require_requirements
from harness.scenario.script import ScriptOptions, bug_from_script
from harness.scenario.sides import choose_sides, laid_over, with_installed


@dataclass
class Selected:
    scenarios: list[Scenario] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """With `--all`, one bad file does not stop the other bugs."""


def select(
    words: Sequence[str],
    catalogs: Sequence[Path],
    every_bug: bool = False,
    sides: Sequence[str] = (),
    fixes: Sequence[str] = (),
) -> Selected:
    catalog, words = Catalog.including(catalogs), list(words)
    named = words.pop(0) if words and "=" not in words[0] else None
    if every_bug and (named or fixes):
        raise InputError("--all takes neither a bug's name nor --fix")
    if not (every_bug or named):
        raise InputError(f"name a bug: {', '.join(sorted(catalog.group('bug')))}")
    overrides, selected = parse_overrides(words), Selected()
    for bug_id in [named] if named else sorted(catalog.group("bug")):
        try:
            scenario = _with_host_checked(resolve(catalog, catalog.bug(bug_id), overrides))
            chosen = choose_sides(scenario.sides, sides, fixes)
            selected.scenarios.append(replace(scenario, sides=chosen))
        except InputError as error:
            selected.refused[bug_id] = str(error)
    if not selected.scenarios:
        raise InputError(next(iter(selected.refused.values())))
    for problem in selected.refused.values():
        progress.say(f"repro: {problem}")
    return selected


def script_scenario(
    script: ScriptOptions, before: Sequence[str], words: Sequence[str], catalogs: Sequence[Path]
) -> tuple[Bug, Scenario]:
    overrides = parse_overrides(words)
    bug = bug_from_script(script, before, overrides)
    catalog = Catalog.including([folder for folder in catalogs if (folder / "configs").is_dir()])
    scenario = _with_host_checked(resolve(catalog, bug, overrides))
    side = replace(scenario.sides[0], lock_file=None, install=tuple(before), arguments=())
    return bug, replace(scenario, sides=(side,), exploring=False)


def bisect_scenario(
    subject: ScriptOptions, package: str, words: Sequence[str], catalogs: Sequence[Path]
) -> Scenario:
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", package):
        raise InputError(f"--package: {package!r} is not a package's name")
    if subject.path.is_file() or subject.path.suffix == ".py":
        scenario = script_scenario(subject, [package], words, catalogs)[1]
        return replace(scenario, command=("repro", "bisect", *subject.arguments, *words))
    if subject.python:
        raise InputError("--python is for a script; a bug's config states its Pythons")
    (scenario,) = select([subject.script, *words], catalogs).scenarios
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


def _with_host_checked(scenario: Scenario) -> Scenario:
    if scenario.config.env == "host":
        host_interpreter(scenario.config.python)
    return scenario
