"""A scenario as `repro show` presents it."""

from typing import Any

import msgspec
from rich.text import Text

from harness.model import SETTINGS, Placement, Scenario
from harness.redaction import HIDDEN, is_secret
from harness.report.console import show, table
from harness.report.wording import pairs


def describe(scenario: Scenario, placement: Placement) -> dict[str, Any]:
    config = scenario.config
    return {
        "bug": scenario.bug,
        "title": config.title,
        "report": config.report,
        "script": scenario.script and str(scenario.script),
        "workload": {key: each for key, each in config.workload.items() if key not in config.parameters},
        "command": config.command,
        "serve": config.serve,
        "hang": config.hang,
        "variables": {name: HIDDEN if is_secret(name) else value for name, value in config.variables.items()},
        "params": config.parameters,
        "allowed": msgspec.to_builtins(config.allowed),
        "settings": {name: getattr(config, name) for name in SETTINGS if name != "seed"},
        "signature": msgspec.to_builtins(config.signature),
        "checks": config.checks,
        "control": config.control,
        "latest": config.latest,
        "latest_skipped": scenario.on_latest and scenario.on_latest.config.skip,
        "device": placement.device,
        "gpus": placement.gpus,
        "skipped": placement.skip,
        "stand_ins": config.stand_ins_on(placement.device),
        "sides": [
            {
                "name": side.name,
                "packages": (*filter(None, [side.packages.envfile]), *side.packages.under_test),
                "patches": [patch.name for patch in side.patches],
                "settings": side.settings,
                "expected": side.expect,
                "about": side.about,
            }
            for side in scenario.sides
        ],
    }


def print_scenario(shown: dict[str, Any]) -> None:
    choices = {name: values for name, values in shown["allowed"].items() if isinstance(values, list)}
    rows = [
        ("report", shown["report"]),
        ("workload", pairs(shown["workload"])) if shown["workload"] else ("script", shown["script"]),
        ("server", shown["serve"]),
        ("command", shown["command"]),
        ("variables", pairs(shown["variables"])),
        ("parameters", pairs(shown["params"])),
        ("choices", " ".join(f"{name}={','.join(map(str, values))}" for name, values in choices.items())),
        ("settings", pairs(shown["settings"])),
        ("signature", pairs(shown["signature"] or {})),
        ("control", pairs(shown["control"])),
        *(("check", name) for name in shown["checks"]),
        *(("stand-in", f"{each.name}: {each.detail}") for each in shown["stand_ins"]),
        ("latest", " ".join(shown["latest"])),
        ("on latest", shown["latest_skipped"] and f"skipped: {shown['latest_skipped']}"),
        ("here", f"skipped: {shown['skipped']}" if shown["skipped"] else f"runs on {shown['device']}"),
    ]
    for side in shown["sides"]:
        expected = f", expected {side['expected']}" if side["expected"] else ""
        about = f" ({side['about']})" if side["about"] else ""
        parts = " + ".join((*side["packages"], *side["patches"], *side["settings"]))
        rows.append(("side", f"{side['name']}: {parts}{expected}{about}"))
    show(Text.assemble((shown["bug"], "bold"), f"  {shown['title']}"))
    show(table((), [(Text(label, "dim"), text) for label, text in rows if text]), indent=2)
