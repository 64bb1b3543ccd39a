"""`env=host`: what is laid over an interpreter, and what of it is kept."""

import pytest

from support import toy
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
    code = "import hub, torch; print(hub.origin, torch.origin)"
    again = lab.repro("shell", *lab.root.glob("results/*Z-*"), "--", "python", "-c", code)
    assert again.out == "index host\n"


def test_a_fix_gets_the_dependency_that_before_got(lab):
    for version, body in (("3.0", toy.BUGGY), ("4.0", toy.RIGHT)):
        lab.index.add("toy", version, toy.files(body), ["bolt<3"], uploaded=f"202{version[0]}-06-01")
    sides = ("--before", "toy==3.0", "--after", "toy==4.0", *host_with(lab, bolt="3.0"))
    result = lab.repro("check", lab.write("bug.py", "import toy\ntoy.mean([])"), *sides, "--json")
    assert result.sides["after"]["changed_packages"] == {"toy": ["3.0", "4.0"]}
    assert lab.records()[0]["packages"]["bolt"] == "1.0"


def test_a_vendors_build_of_the_release_under_test_is_kept_and_another_release_is_not(lab):
    host = host_with(lab, bolt="1.0+cu128")
    script = lab.write("bug.py", "import bolt\nassert not hasattr(bolt, 'origin')")
    result = lab.repro("check", script, "--before", "bolt==1.0", "--after", "bolt==2.0", "--json", *host)
    assert result.sides["after"]["changed_packages"] == {"bolt": ["1.0+cu128", "2.0"]}
    assert result.verdicts == {"after": "fixed"}
