"""Turn a check that worked into a catalog entry, with the very locks that it ran on."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from harness.authoring.entry import Entry
from harness.environment.build import Builder
from harness.environment.interpreter import find_interpreter
from harness.environment.lock import committed_text
from harness.errors import InputError
from harness.files import read_input
from harness.results.records import Comparison
from harness.scenario.catalog import Bug
from harness.scenario.resolve import Scenario
from harness.scenario.script import without_interpolation
from harness.scenario.sides import with_installed


def require_savable(scenario: Scenario) -> None:
    if scenario.cell:
        raise InputError("--save takes one value for each key, not a sweep")
    if scenario.config.env == "host":
        raise InputError("--save needs a complete lock, so it cannot be used with env=host")
    for side in scenario.sides:
        if isinstance(side.source, Path):
            raise InputError(f"--save: {side.about} exists only here; give a patch, a release or a git URL")


def save_check(
    entry: Entry, bug: Bug, scenario: Scenario, comparison: Comparison, builder: Builder
) -> list[Path]:
    config, before = scenario.config, builder.locked(scenario.sides[0])
    python = find_interpreter(before.packages.python)
    files = {
        **_script_and_neighbours(scenario.script),
        "locks/before.txt": committed_text(before.packages, before.lock, python),
    }
    sides = {}
    for side, result in zip(scenario.sides[1:], comparison.sides[1:], strict=True):
        locked = builder.locked(side)
        declared: dict[str, Any] = {}
        if install := [each for each in locked.packages.under_test if each not in before.packages.under_test]:
            declared["install"] = install
            files[f"locks/{side.name}.txt"] = committed_text(
                with_installed(before.packages, install), locked.lock, python
            )
        for patch in side.patches:
            declared["patch"] = f"{side.name}.patch"
            files[declared["patch"]] = patch.text
        sides[side.name] = {**declared, "expect": result.verdict}
    uses_probe = "repro_probe" in files[scenario.script.name]
    passed = (side.checks for side in comparison.sides if side.outcome == "pass" and uses_probe)
    results = (check.name for checks in passed for check in checks)
    changed = {name: value for name, value in structs.asdict(config).items() if name in scenario.overridden}
    found = {
        "signature": msgspec.to_builtins(comparison.signature),
        "checks": list(dict.fromkeys(results)),
        "environment": msgspec.json.decode(msgspec.json.encode(before.packages)),
        "sides": sides,
    }
    document = {key: value for key, value in bug.document.items() if key not in (*found, "allowed")}
    document |= {**changed, "defaults": [{"scale": config.scale.name}], **without_interpolation(found)}
    document.pop("scale", None)
    return entry.write({key: value for key, value in document.items() if value or key == "sides"}, files)


def _script_and_neighbours(script: Path) -> dict[str, str]:
    """The script, and the modules beside it that it imports."""
    files: dict[str, str] = {}
    waiting = [script, script.with_name("conftest.py")]
    for path in waiting:
        if path.is_file() and path.name not in files:
            files[path.name] = read_input(path)
            imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", files[path.name])
            waiting += [script.with_name(f"{name}.py") for name in imported]
    return files
