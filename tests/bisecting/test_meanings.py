"""What bad can mean besides a steady failure, on each axis."""

import pytest

from support import toy

pytestmark = pytest.mark.slow

SCRIPT = """
import repro_probe as probe, toy
probe.record("mean", toy.mean([1.0, 2.0]))
probe.measure("calls/s", lambda: bool(toy.mean([1.0, 2.0])))
"""
QUICK = "import time; time.sleep(0.002); return 1.5"
WORSE = {
    "--slower=100": "import time; time.sleep(0.02); return 1.5",
    "--memory=100": "return len(b'x' * 200_000_000) and 1.5",
    "--differs": "return 1.75",
}
FLAGS = list(WORSE)
# The tests' own dice: a count in a file, so that a search sees the same throws each time.
ONE_IN_THREE = """
import pathlib
throws = pathlib.Path({file!r})
throws.write_text(throws.read_text() + "x")
return 1 / (len(throws.read_text()) % 3)
"""


def over_releases(lab, bodies, *words):
    for minor, body in enumerate(bodies):
        lab.index.add("toy", f"3.{minor}", toy.files(body), ["bolt"])
    ends = ("--package=toy", "--good=3.0", f"--bad=3.{len(bodies) - 1}")
    short = ["timing_seconds=2"] if "--slower=100" in words else []
    return lab.repro("bisect", lab.write("bug.py", SCRIPT), *ends, "--json", *words, *short)


def found(result):
    return result.status, result.json["good"], result.json["bad"]


@pytest.mark.parametrize("flag", FLAGS)
def test_the_release_that_made_it_worse(lab, flag):
    assert found(over_releases(lab, [QUICK, QUICK, WORSE[flag]], flag)) == (0, "3.1", "3.2")


@pytest.mark.parametrize("flag", [pytest.param("--slower=100", marks=pytest.mark.fixes), *FLAGS[1:]])
def test_no_culprit_is_named_where_nothing_got_worse(lab, flag):
    result = over_releases(lab, [QUICK, QUICK], flag)
    assert (*found(result), result.json["culprits"]) == (1, None, None, [])
    assert "3.1 was given as bad, but it" in result.json["conclusion"]


@pytest.mark.fixes
def test_memory_that_came_a_little_at_a_time_has_no_culprit(lab):
    bodies = [f"return len(b'x' * {size}_000_000) and 1.5" for size in (100, 130, 165, 210, 260)]
    result = over_releases(lab, bodies, "--memory=100")
    assert found(result) == (3, None, None)
    assert "a little at a time" in result.json["conclusion"]


def test_a_small_step_halfway_is_not_blamed_for_a_large_one(lab):
    bodies = [f"return len(b'x' * {size}_000_000) and 1.5" for size in (200, 320, 360, 500)]
    assert found(over_releases(lab, bodies, "--memory=20")) == (0, "3.0", "3.1")


def test_where_a_package_is_installed_is_no_difference(lab):
    script = lab.write("bug.py", "import sys, toy\nprint(toy.__file__, sys.executable)\n")
    ends = ("--package=toy", "--good=1.0", "--bad=2.0")
    result = lab.repro("bisect", script, *ends, "--differs", "--compare=stdout", "--json")
    assert found(result) == (1, None, None)


def test_an_output_that_is_never_the_same_has_no_culprit(lab):
    result = over_releases(lab, ["import os; return int.from_bytes(os.urandom(4))"] * 3, "--differs")
    assert (result.json["culprits"], result.status) == ([], 3)


def test_the_commit_that_changed_an_output(lab):
    commits = [lab.commit(body) for body in (QUICK, QUICK, WORSE["--differs"], WORSE["--differs"])]
    ends = ("--package=toy", "--repo=repo", "--good", commits[0], "--bad=main")
    result = lab.repro("bisect", lab.write("bug.py", SCRIPT), *ends, "--differs", "--json")
    assert found(result) == (0, *commits[1:3])


def test_the_package_that_takes_more_memory(lab):
    lab.index.add("toy", "3.0", toy.files(WORSE["--memory=100"]), ["bolt"])
    lab.write("good.txt", "toy==1.0\nbolt==1.0\n")
    lab.write("bad.txt", "toy==3.0\nbolt==2.0\n")
    ends = ("--good=good.txt", "--bad=bad.txt")
    result = lab.repro("bisect", lab.write("bug.py", SCRIPT), *ends, "--memory=100", "--json")
    assert result.json["culprits"] == [{"package": "toy", "good": "2.0", "bad": "3.0"}]


def test_a_bug_that_shows_one_run_in_three_is_placed_with_a_confidence(lab):
    flaky = ONE_IN_THREE.format(file=str(lab.write("throws", "")))
    for minor, body in enumerate([QUICK, flaky, flaky]):
        lab.index.add("toy", f"3.{minor}", toy.files(body), ["bolt"])
    script = lab.write("bug.py", "import toy\ntoy.mean([])\n")
    result = lab.repro("bisect", script, "--package=toy", "--good=3.0", "--bad=3.2", "--json")
    assert found(result) == (0, "3.0", "3.1")
    assert 0.99 <= result.json["confidence"] < 1
    assert "confidence 99%" in result.json["conclusion"]
