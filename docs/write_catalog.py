"""Prints docs/catalog.md from the configs. `make catalog-page` writes it."""

from harness.model import RunRequest, Scenario
from harness.scenario.catalog import Catalog
from harness.scenario.traits import traits_of
from harness.selection import select

_PAGE = """\
# The catalog

These {count} bugs come with mlrepro. Each name leads to its report, cause, checks and stand-ins.
Some of the commands need `curl` or `jq`.
`make catalog-page` writes this page from the configs. [Filters](guide.md#choosing-bugs) choose among them:

```sh
repro list --package transformers --symptom wrong
repro run --all --backend vllm
```

| Bug | What goes wrong | Symptom | Run as | Release | Fix | `latest` |
|---|---|---|---|---|---|---|
{rows}"""


def row(scenario: Scenario) -> str:
    config = scenario.config
    fix = config.sides["after"]
    cells = (
        f"[{scenario.bug}](../repros/{scenario.bug}/README.md)",
        config.title,
        " or ".join(sorted(traits_of(Catalog(), scenario.bug).symptoms)),
        way_of_running(scenario),
        ", ".join(config.environment.under_test),
        "our patch" if fix.patch else ", ".join(fix.install),
        followed(scenario),
    )
    return f"| {' | '.join(cells)} |".replace("==", " ")


def followed(scenario: Scenario) -> str:
    if scenario.on_latest and scenario.on_latest.config.skip:
        return "skipped"
    return ", ".join(scenario.config.latest) or "none"


def way_of_running(scenario: Scenario) -> str:
    config = scenario.config
    if config.serve:
        return "server"
    if config.workload:
        return f"`{config.workload['name']}`"
    return "command" if config.uses_shell else "script"


if __name__ == "__main__":
    rows = [row(scenario) for scenario in select(RunRequest()).scenarios]
    print(_PAGE.format(count=len(rows), rows="\n".join(rows)))
