"""Runs forked from one import must end as fresh processes do."""

import pytest

from support import toy

pytestmark = pytest.mark.slow

HEAVY = """
import os, pathlib
CACHE = pathlib.Path.home() / "cache"
CACHE.mkdir()
seen = []
print("heavy says hello")
with open("{tally}", "a") as file:
    file.write("x")
"""
ISOLATED = """
import heavy
assert not heavy.seen and not list(heavy.CACHE.iterdir())
heavy.seen.append(1)
(heavy.CACHE / "left").touch()
"""
BODIES = [
    toy.RIGHT,
    toy.MASK,
    "import ctypes; ctypes.string_at(0)",
    "raise SystemExit(3)",
    "raise SystemExit('in words')",
    f"import atexit, os\natexit.register(os._exit, 5)\n{toy.RIGHT}",
    f"import os, threading\nthreading.Timer(0.2, os.abort).start()\n{toy.RIGHT}",
    toy.RIGHT,
]


def heavy_bug(lab, extra="", **config):
    lab.write("catalog/repros/heavy.py", HEAVY.format(tally=lab.root / "tally") + extra)
    lab.bug(ISOLATED + toy.SCRIPT, **{"preload": ["heavy"], **config})
    return lambda: len((lab.root / "tally").read_text())


def endings(result):
    return [(side["verdict"], side["outcome"], side["error"]) for side in result.comparison["sides"]]


def test_one_import_serves_every_run_with_the_outcomes_of_fresh_processes(lab):
    imports = heavy_bug(lab, control=None)
    forked = lab.run("launcher.jobs=1", *lab.fixes(*BODIES))
    assert imports() == 1
    assert b"heavy says hello" in lab.log(forked.sides["fix-2"])
    fresh = lab.run("fork=false", *lab.fixes(*BODIES))
    assert imports() == 2 + len(BODIES)
    assert endings(forked) == endings(fresh)
    assert list(forked.verdicts.values()) == ["fixed", "masked", *["broken"] * 5, "fixed"]


def test_a_side_that_patches_a_preloaded_package_imports_for_itself(lab):
    imports = heavy_bug(lab, "import toy")
    result = lab.run("launcher.jobs=1", *lab.fixes(toy.RIGHT, toy.MASK))
    assert result.verdicts == {"fix": "fixed", "fix-2": "masked"}
    assert imports() == 3


@pytest.mark.parametrize(
    "extra",
    [
        "import threading, time; threading.Thread(target=time.sleep, args=(9,), daemon=True).start()",
        "import repro_probe",
    ],
    ids=["starts a thread", "fails outside a job"],
)
def test_runs_start_fresh_when_the_import(lab, extra):
    heavy_bug(lab, extra)
    result = lab.run()
    assert result.verdicts == {"after": "fixed"}
    assert result.err.count("not preloading") == 1


def test_a_file_that_the_import_left_open_is_not_used_up_by_before(lab):
    rows = lab.write("rows.txt", "\n")
    lab.write("catalog/repros/corpus.py", f"ROWS = open('{rows}')")
    script = "import corpus, toy\nfor row in corpus.ROWS:\n    toy.mean(row.split())"
    lab.bug(script, preload=["corpus"], checks=None, control=None)
    assert lab.run(*lab.fixes(f"{toy.BUGGY} + 0")).verdicts == {"fix": "not-fixed"}
