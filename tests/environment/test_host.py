"""`env=host`: what is laid over an interpreter, and what of it is kept."""

import json
import subprocess

import pytest
from uv import find_uv_bin

from support import toy
from support.host import host_with, install_on_host, publish_stack, site_of

pytestmark = pytest.mark.slow

MEAN = "import toy; toy.mean([])"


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
    assert lab.records()[0]["packages"] == {
        "stack": "1.0",
        "hub": "1.0",
        "wire": "1.0",
        "unused": "1.0",
        **kept,
    }
    notes = "\n".join(result.comparison["notes"])
    assert "fits: hub 1.0, unused 1.0, wire 1.0" in notes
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


def check(lab, script, *words, **variables):
    return lab.repro("check", lab.write("bug.py", script), *words, "--json", **variables)


def notes_of(result):
    return "\n".join(result.comparison["notes"])


def test_a_copy_that_only_bears_the_releases_number_is_not_taken_for_it(lab):
    """Each is named for how the user came to have a mended copy. The releases still have the bug."""
    names = ("edited", "editable", "built", "develop", "shadowed")
    host, site = host_with(lab, edited="1.0", built="1.0", shadowed="1.0"), site_of(lab)
    for name in names:
        lab.index.add(name, "1.0", {f"{name}.py": "origin = 'index'"})
    install_on_host(lab, "editable", "1.0", {})
    for name in ("editable", "built"):
        origin = {"url": (lab.root / "checkout").as_uri(), "dir_info": {"editable": name == "editable"}}
        lab.write(site / f"{name}-1.0.dist-info/direct_url.json", json.dumps(origin))
    for path in (site / "edited.py", "checkout/editable.py", "checkout/develop.py", "on-path/shadowed.py"):
        lab.write(path, "origin = 'mended'")
    lab.write("checkout/develop.egg-info/PKG-INFO", "Name: develop\nVersion: 1.0\n")
    lab.write(site / "checkout.pth", str(lab.root / "checkout"))
    script = "".join(f"import {name}\nassert {name}.origin == 'index'\n" for name in names)
    before = [f"--before={name}==1.0" for name in names]
    result = check(lab, script, *before, *host, PYTHONPATH=str(lab.root / "on-path"))
    assert result.sides["before"]["outcome"] == "pass"
    assert notes_of(result).count("1.0 is not used, as") == len(names)


def test_an_import_hook_that_wins_over_the_overlay_is_an_error(lab):
    host = host_with(lab, bolt="1.0")
    lab.write("checkout/toy.py", toy.source(toy.RIGHT))
    finder = f"lambda name, *_: PathFinder.find_spec(name, [{str(lab.root / 'checkout')!r}])"
    hook = "import sys, types\nfrom importlib.machinery import PathFinder\n"
    lab.write(
        site_of(lab) / "hook.py", f"{hook}sys.meta_path.insert(0, types.SimpleNamespace(find_spec={finder}))"
    )
    lab.write(site_of(lab) / "hook.pth", "import hook")
    before = check(lab, MEAN, "--before", "toy==1.0", *host).sides["before"]
    assert (before["outcome"], "checkout/toy.py" in before["error"]["message"]) == ("error", True)


def test_a_module_of_the_host_that_shows_through_is_named(lab):
    lab.index.add("plug", "1.0", {"space/plug.py": ""})
    host = host_with(lab)
    install_on_host(lab, "plug", "2.0", {"space/plug.py": "", "space/extra.py": ""})
    result = check(lab, "import space.extra", "--before", "plug==1.0", *host)
    assert "space/extra.py of the host's plug 2.0 can still be imported" in notes_of(result)


@pytest.mark.parametrize("is_locked", [True, False])
def test_a_fix_that_only_allows_the_hosts_dependency_does_not_get_it(lab, is_locked):
    for version, need in (("1.0", "toy<2"), ("2.0", "toy")):
        lab.index.add("app", version, {"app.py": ""}, [need], uploaded="2024-07-01")
    host = host_with(lab, bolt="1.0")
    install_on_host(lab, "toy", "2.0", toy.files(toy.RIGHT))
    if is_locked:
        sides = {"after": {"install": ["app==2.0"]}}
        lab.plain_bug(MEAN, environment={"under_test": ["app==1.0"]}, sides=sides)
        lab.repro("env", "lock", "toy")
        result = lab.run(*host)
    else:
        result = check(lab, MEAN, "--before", "app==1.0", "--after", "app==2.0", *host)
    assert result.sides["after"]["changed_packages"] == {"app": ["1.0", "2.0"]}
    assert result.verdicts == {"after": "not-fixed"}
    again = ("--side", "after", "--", "python", "-c", "import toy; print(open(toy.core.__file__).read())")
    assert lab.repro("shell", *lab.root.glob("results/*Z-*"), *again).out == toy.source(toy.BUGGY) + "\n"


def test_a_fix_that_only_declares_a_required_package_does_not_get_another_release_of_it(lab):
    for version, needs in (("1.0", []), ("2.0", ["toy"])):
        lab.index.add("app", version, {"app.py": ""}, needs, uploaded="2024-07-01")
    host = host_with(lab, bolt="1.0")
    install_on_host(lab, "toy", "1.0", toy.files(toy.BUGGY))
    result = check(lab, MEAN, "--before", "app==1.0", "--after", "app==2.0", "--with", "toy==2.0", *host)
    assert result.verdicts == {"after": "not-fixed"}


def test_a_fix_of_one_package_leaves_the_others_under_test_as_they_were(lab):
    lab.index.add("bolt", "3.0", {"bolt.py": ""}, uploaded="2025-01-01")
    lab.plain_bug(MEAN, environment={"under_test": ["toy"], "as_of": "2024-02-01"})
    lab.repro("env", "lock", "toy")
    result = lab.run("--fix", "bolt==3.0", *host_with(lab, bolt="1.0"))
    assert result.sides["fix"]["changed_packages"] == {"bolt": ["1.0", "3.0"]}


@pytest.mark.parametrize("is_locked", [True, False])
def test_what_the_host_lacks_is_added_but_for_torch(lab, is_locked):
    publish_stack(lab.index)
    lab.index.add("bare", "1.0", {"bare.py": ""}, ["nowhere"])
    lab.index.add("nut", "1.0", {"nut.py": ""})
    host, script = host_with(lab, bolt="2.0", toy="2.0"), "import stack, hub, wire, toy"
    asked = {
        "under_test": ["stack==1.0", "bare"],
        "no_deps": ["bare"],
        "requirements": ["toy==1.0", "bolt==1.0", "nut"],
    }
    lab.plain_bug(script, environment=asked, needs_lock=False)
    if is_locked:
        lab.repro("env", "lock", "toy")
    else:
        (lab.catalog / "repros/toy/locks/before.txt").unlink()
    result = lab.run(*host)
    assert result.sides["before"]["outcome"] == "pass"
    assert lab.records()[0]["packages"].keys() == {
        "stack",
        "bare",
        "hub",
        "wire",
        "unused",
        "toy",
        "bolt",
        "nut",
    }
    assert "the host lacks torch" in notes_of(result)
    assert lab.records()[0]["packages"]["bolt"] == "1.0"  # a dependency of stack, unlike toy
    assert "toy 2.0 is kept, but is not ==1.0" in notes_of(result)
    assert "nowhere" not in notes_of(result)


def test_what_the_host_lacks_and_no_index_has_is_only_named(lab):
    lab.index.add("app", "1.0", {"app.py": ""}, ["nowhere"])
    result = check(lab, "import app", "--before", "app==1.0", *host_with(lab))
    assert result.sides["before"]["outcome"] == "pass"
    assert "the host lacks nowhere, which could not be added" in notes_of(result)


@pytest.mark.parametrize("is_by_uv", [True, False])
def test_an_edit_in_place_reaches_no_side_through_a_link(lab, is_by_uv):
    """uv links the host's files into its cache, and a patched copy links to the host's."""
    host, core = host_with(lab, bolt="1.0"), site_of(lab) / "toy/core.py"
    if is_by_uv:
        install = ("pip", "install", "--link-mode=hardlink", f"--python={lab.root}/host", "toy==1.0")
        subprocess.run([find_uv_bin(), *install], env=lab.variables, check=True)
    else:
        install_on_host(lab, "toy", "1.0", toy.files(toy.BUGGY))
    useless = (
        "--- a/toy/__init__.py\n+++ b/toy/__init__.py\n@@ -1 +1,2 @@\n from toy.core import mean\n+x = 1\n"
    )
    lab.bug(patches={"fix.patch": useless}, control=None)
    lab.repro("env", "build", "toy", *host)
    core.write_text(toy.source(toy.RIGHT))
    if not is_by_uv:  # installed again
        core.unlink()
        core.write_text(toy.source(toy.BUGGY))
    assert lab.run(*host).verdicts == {"after": "not-fixed"}


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("PYTHONPATH=. python bug.py", "crash"),
        ("PYTHONPATH=. launch", "crash"),
        ("python -I bug.py", "error"),
    ],
)
def test_a_command_that_drops_the_pythonpath_does_not_get_the_hosts_release(lab, line, outcome):
    host = host_with(lab, bolt="1.0")
    install_on_host(lab, "toy", "2.0", toy.files(toy.RIGHT))
    lab.write(site_of(lab) / "launcher-1.dist-info/METADATA", "Name: launcher\nVersion: 1\n")
    lab.write(site_of(lab) / "launcher-1.dist-info/RECORD", "../../../bin/launch,,\n")
    lab.write("host/bin/launch", f"#!{lab.root}/host/bin/python\n{MEAN}").chmod(0o755)
    lab.write("bug.py", MEAN)
    result = lab.repro("check", lab.write("bug.sh", line), "--before", "toy==1.0", "--json", *host)
    assert result.sides["before"]["outcome"] == outcome
