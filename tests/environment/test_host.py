"""`env=host`: what is laid over an interpreter, and what of it is kept."""

import pytest

from support.host import host_with, publish_stack

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("is_locked", [True, False])
def test_only_dependencies_that_do_not_fit_are_replaced_and_never_torch(lab, is_locked):
    publish_stack(lab.index)
    lab.index.add("hub", "1.5", {"hub.py": ""}, uploaded="2025-01-01")
    host = host_with(lab, hub="2.0", bolt="3.0a0+vendor", torch="2.0+cu128", gui="2.0")
    script = (
        "import hub, wire, bolt\nassert [hub.origin, wire.origin, bolt.origin] == ['index', 'index', 'host']"
    )
    if is_locked:
        lab.plain_bug(script, environment={"under_test": ["stack==1.0"]})
        lab.repro("env", "lock", "toy")
        result = lab.run(*host)
    else:
        result = lab.repro("check", lab.write("bug.py", script), "--before", "stack==1.0", "--json", *host)
    assert result.sides["before"]["outcome"] == "pass"
    kept = {"bolt": "3.0a0+vendor", "torch": "2.0+cu128", "gui": "2.0"}
    assert lab.records()[0]["packages"] == {"stack": "1.0", "hub": "1.0", "wire": "1.0", **kept}
    notes = "\n".join(result.comparison["notes"])
    assert "fits: hub 1.0, wire 1.0" in notes
    assert "torch 2.0+cu128 is kept, but is not ==1.0" in notes


def test_a_vendors_build_of_the_release_under_test_is_kept_and_another_release_is_not(lab):
    host = host_with(lab, bolt="1.0+cu128")
    script = lab.write("bug.py", "import bolt\nassert not hasattr(bolt, 'origin')")
    result = lab.repro("check", script, "--before", "bolt==1.0", "--after", "bolt==2.0", "--json", *host)
    assert result.sides["after"]["changed_packages"] == {"bolt": ["1.0+cu128", "2.0"]}
    assert result.verdicts == {"after": "fixed"}
