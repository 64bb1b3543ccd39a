"""The shell step of action.yml, with the variables that GitHub would give it."""

import re
import subprocess

import pytest
import yaml

from harness.scenario.catalog import BUILTIN
from support import toy

pytestmark = pytest.mark.slow


def action(lab, body, **given):
    described = yaml.safe_load((BUILTIN / "action.yml").read_text())
    inputs = {name: each.get("default") for name, each in described["inputs"].items()} | given
    step = described["runs"]["steps"][-1]
    named = {name: re.fullmatch(r"\${{ inputs\.(\w+) }}", value) for name, value in step["env"].items()}
    summary = lab.write("summary.md", "An earlier step's\n")
    variables = {
        **{name: value for name, value in lab.variables.items() if name != "REPRO_CATALOG"},
        **{name: inputs[found[1]] for name, found in named.items() if found},
        "GITHUB_ACTION_PATH": str(BUILTIN),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_OUTPUT": str(lab.root / "outputs"),
        "RUNNER_TEMP": str(lab.root),
    }
    lab.commit(body)
    ran = subprocess.run(["bash", "-ec", step["run"]], cwd=lab.root / "repo", env=variables, check=False)
    assert not lab.git("status", "--porcelain")
    return ran.returncode, summary.read_text()


@pytest.mark.parametrize(("body", "status", "verdict"), [(toy.RIGHT, 0, "fixed"), (toy.MASK, 1, "masked")])
def test_the_checkout_is_judged_in_the_summary(lab, body, status, verdict):
    lab.bug()
    lab.bug(name="other")
    ended, summary = action(lab, body, bugs="toy\n other", catalog=str(lab.catalog))
    assert (ended, summary.count(f"| {verdict} |")) == (status, 2)
    assert summary.startswith("An earlier step's")


def test_inputs_are_no_code_and_a_mistake_fails_the_job(lab):
    lab.bug()
    arguments = "count=0\r\n\ndtype=$(touch ran)\n"
    ended, summary = action(lab, toy.RIGHT, bugs="toy", catalog=str(lab.catalog), arguments=arguments)
    assert ended == 2 and "status 2" in summary
