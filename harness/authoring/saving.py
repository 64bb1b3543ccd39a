"""Turn a check that worked into a catalog entry, with the very locks that it ran on."""

import shlex
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from harness.authoring.carried import carried_files, script_name
from harness.authoring.entry import NewBug
from harness.environment.bases import PinnedBase, base_for
from harness.environment.build import Builder
from harness.environment.lockfile import Resolved, committed_text
from harness.errors import InputError
from harness.model import BEFORE, GROUPS, CheckRequest, Comparison, Packages, Scenario, Side
from harness.redaction import HIDDEN, Secrets, is_secret
from harness.scenario.commands import relative_in
from harness.scenario.envfile import as_text
from harness.scenario.overrides import parse_overrides
from harness.scenario.script import bug_from_script, without_interpolation
from harness.scenario.sides import read_before, with_envfile, with_installed
from harness.text import exact_bytes, exact_text


def entry_to_save(bug_id: str, request: CheckRequest, scenario: Scenario) -> NewBug:
    """Whatever would keep the check from being saved is refused before it runs."""
    if scenario.cell:
        raise InputError("--save takes one value for each key, not a sweep")
    if not base_for(scenario.config.host_python).is_locked:
        raise InputError("--save needs a complete lock, so it cannot be used with env=host")
    for side in scenario.sides:
        if side.is_local:
            raise InputError(f"--save: {side.about} exists only here; give a patch, a release or a git URL")
    for source in scenario.config.shrunk.values():
        if ".." in Path(source).parts:
            raise InputError(f"--save: {source} lies outside this folder, so it is not carried; copy it here")
    return NewBug.named(bug_id, request.catalogs)


def save_check(
    new_bug: NewBug, request: CheckRequest, scenario: Scenario, comparison: Comparison, builder: Builder
) -> str:
    """Returns what to tell the user."""
    results = comparison.sides.values()
    if not comparison.sides[BEFORE].reproduced or any(side.verdict == "inconclusive" for side in results):
        return "not saved: the bug must reproduce, and every side must get a verdict"
    config, before = scenario.config, builder.resolved(PinnedBase(), scenario.sides[0])
    files, too_large = carried_files(scenario)
    if config.workload:
        del files[script_name(scenario)]
    environment = before.packages
    if scenario.sides[0].envfile:  # the lock holds the Python that was used
        environment = structs.replace(
            environment, envfile=_envfile_name(BEFORE), python=config.environment.python
        )
    files |= _packages_files(scenario.sides[0], environment, before)
    sides = {}
    for side in scenario.sides[1:]:
        resolved = builder.resolved(PinnedBase(), side)
        declared: dict[str, Any] = {}
        if side.has_own_envfile:
            declared["envfile"] = _envfile_name(side.name)
            files |= _packages_files(side, with_envfile(environment, declared["envfile"]), resolved)
        elif install := [each for each in resolved.packages.under_test if each not in environment.under_test]:
            declared["install"] = install
            files |= _packages_files(side, with_installed(environment, install), resolved)
        for patch in side.patches:
            declared["patch"] = f"{side.name}.patch"
            files[declared["patch"]] = exact_bytes(patch.text)
        if side.settings:
            declared["set"] = {each.key: each.typed for each in parse_overrides(side.settings)}
        sides[side.name] = {**declared, "expect": comparison.sides[side.name].verdict}
    # A workload's checks change with its keys.
    uses_probe = "repro_probe" in scenario.code and not config.workload
    passed = (side.checks for side in results if side.outcome == "pass" and uses_probe)
    changed = {name: value for name, value in structs.asdict(config).items() if name in scenario.overridden}
    found = {
        "signature": msgspec.to_builtins(comparison.signature),
        "checks": list(dict.fromkeys(check.name for checks in passed for check in checks)),
        "environment": msgspec.json.decode(msgspec.json.encode(environment)),
        "sides": sides,
    }
    bug = bug_from_script(request, *read_before(request.before), parse_overrides(scenario.request.overrides))
    document = {
        key: value for key, value in bug.document.items() if key not in (*found, "allowed", "variants")
    }
    if config.workload:  # its locks hold the packages of one backend
        document["allowed"] = {key: bug.document["allowed"][key] for key in ("scale", "model")}
        document["params"] = config.params
    groups = [{group: config.parameters[group]} for group in GROUPS if group in config.parameters]
    document |= {**changed, "defaults": groups, **without_interpolation(found)}
    document["trace"] = scenario.is_traced
    document = {key: value for key, value in document.items() if key not in GROUPS}
    document |= {
        key: relative_in(document[key], scenario.folder) for key in ("command", "serve") if key in document
    }
    if scenario.script and not config.workload:
        document["script"] = without_interpolation(
            script_name(scenario) + "".join(config.script.partition("::")[1:])
        )
    document["variables"] = {
        name: f"${{oc.env:{name},''}}" if is_secret(name) else without_interpolation(value)
        for name, value in config.variables.items()
    }
    document = {key: value for key, value in document.items() if value or key == "sides"}
    secrets = Secrets.of(scenario)
    hidden = {name: exact_bytes(secrets.hide(exact_text(data))) for name, data in files.items()}
    new_bug.write(secrets.hide_in(document), hidden)
    remarks = [f"\ntoo large to copy, so link it there yourself: {name}" for name in too_large]
    if hidden != files or secrets.hide(repr(document)) != repr(document):
        remarks.append(f"\nsecrets were left out: put them back where it says {HIDDEN}")
    again = shlex.join(["repro", "run", new_bug.id, *new_bug.catalog_option])
    return f"saved in {new_bug.folder}, expecting these same verdicts; run it with: {again}{''.join(remarks)}"


def _envfile_name(side: str) -> str:
    return f"{side}.env.txt"


def _packages_files(side: Side, declared: Packages, resolved: Resolved) -> dict[str, bytes]:
    """A side's lock, and its ENVFILE."""
    python = PinnedBase().python_for(resolved.packages)
    texts = {
        f"locks/{side.name}.txt": committed_text(
            declared, resolved.lock, python, side.envfile, resolved.notes
        )
    }
    if side.envfile and side.has_own_envfile:
        texts[_envfile_name(side.name)] = as_text(side.envfile.entries, side.envfile.python)
    return {name: text.encode() for name, text in texts.items()}
