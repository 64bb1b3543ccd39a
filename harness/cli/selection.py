"""From the words on a command line to scenarios, before anything is installed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import progress
from harness.environment.interpreter import host_interpreter
from harness.errors import InputError
from harness.scenario.catalog import Catalog
from harness.scenario.overrides import parse_overrides
from harness.scenario.resolve import Scenario, resolve
from harness.scenario.sides import choose_sides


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
            scenario = resolve(catalog, catalog.bug(bug_id), overrides)
            if scenario.config.env == "host":
                host_interpreter(scenario.config.python)
            chosen = choose_sides(scenario.sides, sides, fixes)
            selected.scenarios.append(replace(scenario, sides=chosen))
        except InputError as error:
            selected.refused[bug_id] = str(error)
    if not selected.scenarios:
        raise InputError(next(iter(selected.refused.values())))
    for problem in selected.refused.values():
        progress.say(f"repro: {problem}")
    return selected
