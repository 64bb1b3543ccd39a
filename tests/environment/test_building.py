import os
import signal
import subprocess
import sys

import psutil
import pytest

from harness.environment.lockfile import read_lock
from harness.errors import SetupError
from harness.model import Packages
from support import toy
from support.lab import alive, wait_for


def test_a_lock_pins_everything_with_hashes_and_names_no_index(toy_lock):
    assert "toy==1.0 \\\n    --hash=sha256:" in toy_lock
    assert "bolt==1.0" in toy_lock
    assert "127.0.0.1" not in toy_lock


def test_a_later_release_is_an_overlay_on_the_same_base(lab):
    lab.bug(sides={"after": {"install": ["toy==2.0"]}})
    assert lab.repro("env", "lock", "toy").status == 0
    result = lab.run()
    assert result.verdicts == {"after": "fixed"}
    assert result.sides["after"]["changed_packages"] == {"toy": ["1.0", "2.0"]}
    built = sorted(each["about"] for each in lab.repro("env", "list", "--json").json["environments"])
    assert [about.partition(" on ")[0] for about in built] == ["overlay of toy==2.0", "toy==1.0"]


def test_a_package_that_a_side_drops_cannot_be_imported_there(lab):
    lab.index.add("toy", "3.0", toy.files(toy.RIGHT))
    lab.bug("import bolt\n" + toy.SCRIPT, sides={"after": {"install": ["toy==3.0"]}})
    lab.repro("env", "lock", "toy")
    assert lab.run().sides["after"]["error"]["type"] == "ModuleNotFoundError"


def test_dependencies_resolve_as_of_the_date_unless_a_newer_pin_needs_them(lab):
    lab.index.add("nut", "5.0", {"nut.py": ""}, ["washer"], uploaded="2025-01-01")
    lab.index.add("washer", "1.0", {"washer.py": ""}, uploaded="2024-12-01")
    lab.index.add("washer", "2.0", {"washer.py": ""}, uploaded="2025-06-01")
    folder = lab.bug(
        environment={"under_test": ["toy==1.0"], "requirements": ["nut==5.0"], "as_of": "2024-01-02"}
    )
    lab.repro("env", "lock", "toy")
    lock = (folder / "locks" / "before.txt").read_text()
    assert [pin for pin in ("bolt==1.0", "nut==5.0", "washer==1.0") if pin not in lock] == []


def test_a_lock_that_is_out_of_date_is_an_error(lab):
    lab.bug(environment={"under_test": ["toy==2.0"]})
    result = lab.run()
    assert (result.status, result.verdicts) == (3, {"after": "inconclusive"})
    assert "repro env lock" in result.sides["before"]["error"]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "toy==2.0 from main",
        "<<<<<<< HEAD",
        "--index-url elsewhere",
        "    --hash=sha256:00",
        "nut>=1",
        "toy==2.0",
        "nut==1 ; python_version ~= 'x'",
    ],
)
def test_a_bad_line_in_a_lock_is_named(tmp_path, toy_lock, line):
    path = tmp_path / "before.txt"
    path.write_text(f"{toy_lock}{line}\n")
    with pytest.raises(SetupError, match=f"before.txt:{len(toy_lock.splitlines()) + 1}: .*repro env lock"):
        read_lock(path, Packages(("toy==1.0",)))


@pytest.mark.slow
@pytest.mark.parametrize("command", [("run", "toy"), ("env", "build", "toy")])
@pytest.mark.parametrize("reaches_first", ["both", "repro", "uv"])
def test_ctrl_c_during_a_build_ends_in_one_line_and_records_nothing(lab, command, reaches_first):
    lab.bug()
    lab.index.open_for_downloads.clear()
    process = lab.start(*command)
    wait_for(lambda: lab.index.downloads)
    (uv,) = psutil.Process(process.pid).children()
    os.kill({"both": -process.pid, "repro": process.pid, "uv": uv.pid}[reaches_first], signal.SIGINT)
    result = lab.finish(process, timeout=20)
    assert (result.status, "cannot be built" in result.err) == (130, False)
    assert lab.records() == []
    assert lab.repro("env", "list", "--json").json["environments"] == []


def test_an_unreachable_index_is_an_error_with_the_cause(lab):
    lab.bug()
    lab.index.close()
    result = lab.run()
    assert (result.status, result.verdicts) == (3, {"after": "inconclusive"})
    assert result.sides["before"]["outcome"] == "error"
    assert "Connection refused" in result.sides["before"]["error"]["message"]


def test_a_built_environment_needs_no_index(lab):
    lab.bug()
    built = lab.repro("env", "build", "toy")
    assert "2 packages to install" in built.err
    lab.index.close()
    assert lab.run().verdicts == {"after": "fixed"}


def test_a_killed_build_does_not_pass_for_whole(lab):
    lab.bug()
    lab.index.open_for_downloads.clear()
    process = lab.start("run", "toy")
    wait_for(lambda: lab.index.downloads)
    (uv,) = psutil.Process(process.pid).children()
    process.kill()
    lab.finish(process)
    wait_for(lambda: not alive(uv.pid), seconds=5)
    assert lab.repro("env", "list", "--json").json["environments"] == []
    lab.index.open_for_downloads.set()
    assert lab.run().verdicts == {"after": "fixed"}
    assert not list(lab.cache.glob("environments/*.partial"))


@pytest.mark.slow
def test_two_invocations_share_one_build(lab):
    lab.bug()
    lab.index.open_for_downloads.clear()
    first = lab.start("run", "toy", "--json")
    wait_for(lambda: lab.index.downloads)
    second = lab.start("run", "toy", "--json")
    assert "waiting for another build" in second.stderr.readline()
    lab.index.open_for_downloads.set()
    results = [lab.finish(first), lab.finish(second)]
    assert [each.verdicts for each in results] == [{"after": "fixed"}] * 2
    assert ["packages to install" in each.err for each in results] == [True, False]


def test_prune_spares_what_is_recent_or_in_use(lab):
    lab.plain_bug(
        f"import os, time\nos.mkdir('{lab.root}/running')\nwhile os.path.exists('{lab.root}/running'): time.sleep(0.05)"
    )
    process = lab.start("run", "toy")
    wait_for((lab.root / "running").exists)
    assert lab.repro("env", "prune", "--all", "--json").json["removed"] == []
    (lab.root / "running").rmdir()
    lab.finish(process)
    assert lab.repro("env", "prune", "--json").json["removed"] == []
    assert len(lab.repro("env", "prune", "--all", "--json").json["removed"]) == 1
    assert not list(lab.cache.glob("environments/*"))


def test_env_host_keeps_the_interpreters_packages_and_overlays_those_under_test(lab):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.root / "host"], check=True)
    (site,) = lab.root.glob("host/lib/*/site-packages")
    (site / "vendor_torch.py").touch()
    lab.bug("import vendor_torch\n" + toy.SCRIPT)
    result = lab.run("env=host", f"python={lab.root}/host/bin/python")
    assert result.verdicts == {"after": "fixed"}
    assert lab.records()[0]["packages"] == {"toy": "1.0", "bolt": "1.0"}
    assert not (site / "toy").exists()


@pytest.mark.slow
def test_torchvision_follows_a_torch_that_is_newer_than_the_date(lab):
    for version, day in (("1.0", "2020-01-01"), ("2.0", "2025-06-01")):
        lab.index.add("torch", version, {"torch.py": ""}, uploaded=day)
        lab.index.add("torchvision", version, {"torchvision.py": ""}, [f"torch=={version}"], uploaded=day)
    lab.repro("check", "--before", "toy==1.0", "--with", "torch==2.0", "--with", "torchvision", "--", "true")
    assert lab.records()[0]["packages"]["torchvision"] == "2.0"
