"""`--trace` where no torch is needed. tests/catalog/test_trace.py has the rest."""

import pytest
import yaml

from support import toy


def test_tracing_changes_no_verdict_and_adds_no_record(lab):
    lab.bug()
    plain = lab.run()
    recorded = len(lab.records())
    traced = lab.run("--trace")
    assert (traced.status, traced.verdicts, len(lab.records())) == (0, plain.verdicts, 2 * recorded)
    assert traced.sides["after"]["divergence"] is None
    assert traced.comparison["notes"] == [
        *plain.comparison["notes"],
        "after: no torch module ran",
        "after: on the control, no torch module ran",
    ]


@pytest.mark.slow
def test_a_traced_run_that_ends_otherwise_is_only_noted(lab):
    script = (
        f"{toy.SCRIPT}\nimport repro_observer\nassert repro_observer.events.job['trace'] is False or 1 / 0"
    )
    lab.bug(script, trace=True, control=None)
    result = lab.run()
    assert (result.status, result.verdicts) == (0, {"after": "fixed"})
    assert any(each.startswith("after: its traced run ended in crash") for each in result.comparison["notes"])


@pytest.mark.slow
def test_a_saved_check_stays_traced(lab):
    lab.write("bug.py", "import toy\nassert toy.mean([]) == 0")
    result = lab.repro(
        "check", "bug.py", "--before", "toy==1.0", "--after", "toy==2.0", "--trace", "--save", "mine"
    )
    assert result.status == 0, result.err
    (saved,) = lab.root.glob("**/configs/bug/mine.yaml")
    assert yaml.safe_load(saved.read_text())["trace"] is True
