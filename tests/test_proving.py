"""`--prove` on the toy package, whose core.py has its docstring in line 1 and its bug in line 5."""

import pytest

from harness.results.reading import load_history
from support import toy

FIX = toy.patch(toy.RIGHT)
SPARE = "--- a/toy/__init__.py\n+++ b/toy/__init__.py\n@@ -1,0 +2 @@\n+VERSION = 1\n"
COMMIT = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\n"


def new_file(name, line):
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"


def in_core(*hunks):
    return "--- a/toy/core.py\n+++ b/toy/core.py\n" + "".join(hunks)


def after_line(number, code):
    return f"@@ -{number},0 +{number + 1} @@\n+{code}\n"


def body(code, old=toy.BUGGY):
    return f"@@ -5 +5 @@\n-    {old}\n+    {code}\n"


def prove(lab, patch, *words):
    return lab.run("--fix", lab.write("my.patch", patch), "--prove", *words)


def findings(result, side="fix"):
    hunks = result.sides[side]["hunks"]
    assert [each["needed"] for each in hunks] == [
        each["finding"] in ("tested", "supporting") for each in hunks
    ]
    return [f"{each['file']}:{each['line']} {each['finding']}" for each in hunks]


def test_each_hunk_is_told_by_what_fails_without_it(lab):
    lab.bug()
    patch = new_file("toy/empty.py", "EMPTY = -1.0") + new_file("tests/test_mean.py", "pass") + SPARE
    patch += in_core(
        after_line(1, "from toy.empty import EMPTY"),
        after_line(2, "# Nothing has the mean 0."),
        after_line(3, "EMPTY += 1"),
        body(f"{toy.BUGGY} if values else EMPTY"),
    )
    result = prove(lab, patch, "--markdown", "out.md", "--junit", "out.xml")
    assert (result.status, result.verdicts) == (0, {"fix": "fixed"})
    assert findings(result) == [
        "toy/empty.py:0 supporting",
        "toy/__init__.py:1 untested",
        "toy/core.py:1 supporting",
        "toy/core.py:2 cosmetic",
        "toy/core.py:3 tested",
        "toy/core.py:5 tested",
    ]
    *_, masked, crashing = result.sides["fix"]["hunks"]
    assert (masked["verdict"], crashing["verdict"]) == ("masked", "not-fixed")
    assert "got -1.0" in masked["detail"]
    assert b"ZeroDivisionError" in lab.log(crashing)
    for name in ("out.md", "out.xml"):
        assert "toy/core.py:5 is needed" in (lab.root / name).read_text()
    (series,) = load_history(lab.root / "results").series
    assert list(series.sides) == ["before", "fix"]


@pytest.mark.slow
def test_hunks_that_are_each_enough_are_not_called_untested(lab):
    lab.bug(control=None)
    guard = after_line(4, "    values = values or [0.0]")
    shown = lab.repro(
        "run", "toy", "--fix", lab.write("my.patch", in_core(guard, body(toy.RIGHT))), "--prove"
    )
    assert shown.status == 0
    assert shown.out.count("is REDUNDANT") == 2
    assert "UNTESTED" not in shown.out


@pytest.mark.slow
def test_one_hunk_costs_no_run_and_a_wrong_fix_has_nothing_to_prove(lab):
    sides = {"after": {"patch": "fix.patch"}, "mask": {"patch": "mask.patch", "expect": "masked"}}
    lab.bug(patches={"mask.patch": toy.patch(toy.MASK)}, sides=sides, control=None)
    result = lab.run("--prove")
    assert (findings(result, "after"), findings(result, "mask")) == (["toy/core.py:2 tested"], [])
    assert result.comparison["notes"] == ["mask: nothing to prove, as the whole patch is masked"]
    assert (result.status, len(lab.records())) == (0, 3)


def test_without_a_patch_it_is_refused_before_anything_is_built(lab):
    lab.bug()
    lab.run("--fix", "toy==2.0", "--prove").assert_refused("--prove", "patch")
    assert not list(lab.cache.glob("environments/*"))


@pytest.mark.slow
def test_check_proves_a_patch_and_hunks_that_can_all_go_are_untested(lab):
    script = lab.write("bug.py", "import toy\nassert toy.mean([]) == 0\n")
    patch = lab.write("my.patch", (FIX + SPARE + new_file("toy/more.py", "MORE = 1")).replace("\n", "\r\n"))
    result = lab.repro("check", script, "--before", "toy==1.0", "--after", patch, "--prove", "--json")
    assert result.status == 0
    assert findings(result, "after") == [
        "toy/core.py:2 tested",
        "toy/__init__.py:1 untested",
        "toy/more.py:0 untested",
    ]


@pytest.mark.slow
def test_a_series_on_top_of_a_patched_before(lab):
    sides = {"before": {"patch": "scene.patch"}}
    lab.bug(patches={"scene.patch": SPARE}, sides=sides, control=None)
    series = COMMIT + toy.patch(toy.MASK) + COMMIT + in_core(body(toy.RIGHT, old=toy.MASK))
    result = prove(lab, series + COMMIT + new_file("docs/mean.md", "It is 0."))
    assert findings(result) == ["toy/core.py:2 supporting", "toy/core.py:5 tested"]
    assert "does not apply" in result.sides["fix"]["hunks"][0]["detail"]


@pytest.mark.slow
def test_a_hunk_that_only_the_control_needs_is_needed(lab):
    lab.bug()
    patch = in_core(after_line(4, f"    if values: {toy.BUGGY}"), body("return 0.0"))
    guard, _ = prove(lab, patch).sides["fix"]["hunks"]
    assert (guard["finding"], guard["verdict"]) == ("tested", "regressed")
    assert guard["detail"].startswith("on the control")


@pytest.mark.slow
def test_running_out_of_memory_without_a_hunk_shows_nothing(lab):
    lab.bug(control=None)
    patch = in_core(after_line(4, "    if not values: return 0.0"), body("raise MemoryError"))
    result = prove(lab, patch)
    assert findings(result) == ["toy/core.py:4 unknown", "toy/core.py:5 untested"]
    assert (result.status, result.verdicts) == (0, {"fix": "fixed"})


@pytest.mark.slow
def test_a_flaky_bug_that_passes_a_side_by_does_not_make_its_fix_untested(lab):
    """`before` misses the bug in its second run, and any other state of the package in its first two."""
    script = f"""
import pathlib, toy, zlib
code = b"".join(path.read_bytes() for path in sorted(pathlib.Path(toy.__file__).parent.glob("*.py")))
runs = pathlib.Path({str(lab.root)!r}, f"runs-{{zlib.crc32(code)}}")
runs.write_text(runs.read_text() + "." if runs.exists() else ".")
is_missed = len(runs.read_text()) in ((1, 2) if hasattr(toy, "VERSION") else (2,))
assert toy.mean([0.0] if is_missed else []) == 0
"""
    lab.bug(script, checks=None, control=None)
    result = prove(lab, FIX + SPARE, "repeats=2")
    assert findings(result) == ["toy/core.py:2 tested", "toy/__init__.py:1 untested"]


@pytest.mark.slow
def test_a_sweep_tells_of_each_cell_in_its_notes(lab):
    lab.bug(control=None)
    shown = lab.repro("run", "toy", "count=0,1", "--fix", lab.write("my.patch", FIX + SPARE), "--prove")
    assert "fix: with count=0, toy/__init__.py:1 is untested" in shown.out
    assert "fix: nothing to prove, as the checks pass without any of the patch" in shown.out


@pytest.mark.catalog
@pytest.mark.fixes  # it needs no real release, but its many runs are too slow for CI
def test_a_leak_is_proved_by_watching_each_side(lab):
    script = """
import repro_probe as probe, toy
probe.check("mean is right", toy.mean([2.0]) == 2.0)
probe.measure("calls/s", lambda: toy.mean([1.0]))
"""
    leaky = f"mean.__dict__.setdefault('kept', []).append(b'x' * 20_000); {toy.BUGGY}"
    config = {"signature": {"leak": True}, "sides": {"before": {"patch": "leak.patch"}}, "control": None}
    lab.bug(script, patches={"leak.patch": toy.patch(leaky)}, **config)
    result = prove(lab, SPARE + in_core(body(toy.BUGGY, old=leaky)), "leak_seconds=0.3", "timing_seconds=0")
    assert findings(result) == ["toy/__init__.py:1 untested", "toy/core.py:5 tested"]
    assert "may still save time or memory" in result.comparison["notes"][-1]
