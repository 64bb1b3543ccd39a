"""Nights of the toy bug, with real releases appearing on its index between them."""

import re
import shlex
from xml.etree import ElementTree

import pytest

from benchmarks.nights import write_night
from support import tool, toy

ADDS_A_KEYWORD = """
def _mean(values): ...
def mean(*args, **kwargs):
    kwargs["cache"] = True
    return _mean(*args, **kwargs)
"""


@pytest.fixture
def index(index):
    """Without toy 2.0, so that upstream has not fixed the bug yet."""
    del index.listings["toy"][1:]
    return index


def night(lab, *words):
    result = lab.repro("nightly", "toy", "--json", *words)
    return result.status, [change["headline"] for change in result.json["changes"]], result


def junit(lab):
    cases = ElementTree.parse(lab.root / "dashboard/junit.xml").iter("testcase")
    return {case.get("name"): case[0].tag for case in cases if case[0].tag != "system-out"}


@pytest.mark.slow
def test_upstream_fixes_the_bug_and_brings_it_back(lab):
    lab.bug(latest=["toy"])
    assert night(lab)[:2] == (0, [])

    lab.index.add("toy", "2.0", toy.files(toy.RIGHT), ["bolt"], uploaded="2024-06-01")
    assert night(lab)[:2] == (0, ["upstream fixed this in toy 2.0"])
    assert night(lab)[:2] == (0, [])

    lab.index.add("toy", "3.0", toy.files(toy.BUGGY), ["bolt"], uploaded="2024-07-01")
    lab.index.add("bolt", "3.0", {"bolt.py": ""}, uploaded="2025-01-01")
    status, headlines, result = night(lab)
    assert (status, headlines, junit(lab)) == (1, ["the bug is back in toy 3.0"], {"latest": "failure"})
    (change,) = result.json["changes"]
    assert change["packages"] == {"bolt": ["2.0", "3.0"], "toy": ["2.0", "3.0"]}
    for file in ("summary.md", "index.html"):
        assert "toy 2.0 → 3.0, bolt 2.0 → 3.0" in (lab.root / "dashboard" / file).read_text()
    assert night(lab)[0] == 1

    assert lab.repro("accept", change["id"], "--note", "reported upstream").status == 0
    assert (night(lab)[0], junit(lab)) == (0, {"latest": "skipped"})
    assert "reported upstream" in lab.repro("history", "toy").out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "status", "headline"),
    [
        ({"toy/__init__.py": "average = None"}, 0, "the script no longer fits the API of toy 2.0"),
        (
            {"toy/__init__.py": "def mean(values, weights): ..."},
            0,
            "the script no longer fits the API of toy 2.0",
        ),
        ({"toy/__init__.py": "def mean(values): return values.total"}, 1, "regressed in toy 2.0"),
        ({"toy/__init__.py": "def mean(values): return mean(values, 2)"}, 1, "regressed in toy 2.0"),
        ({"toy/__init__.py": "from toy._forgotten import mean"}, 3, "could not tell"),
        ({"toy/__init__.py": ADDS_A_KEYWORD}, 1, "regressed in toy 2.0"),
        ({"toy2.py": ""}, 0, "the script no longer fits the API of toy 2.0"),
        (toy.files(toy.MASK), 1, "masked in toy 2.0"),
    ],
)
def test_a_changed_api_is_told_from_a_regression(lab, files, status, headline):
    lab.bug(latest=["toy"])
    lab.index.add("toy", "2.0", files)
    assert night(lab)[:2] == (status, [headline])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "body", "state"),
    [
        (toy.SCRIPT + "toy.core.OLD_NAME", toy.BUGGY, "not-fixed"),
        (toy.SCRIPT + "toy.core.OLD_NAME", toy.MASK, "regressed"),
        (toy.SCRIPT + "toy.core.OLD_NAME", toy.RIGHT, "inconclusive"),
        (toy.SCRIPT.replace("(values)", "(values).real"), f"{toy.BUGGY} if values else []", "broken"),
    ],
)
def test_a_changed_api_hides_nothing_that_the_runs_did_show(lab, script, body, state):
    lab.bug(script.replace("toy.core.OLD_NAME", "hasattr(toy, 'NEW') and toy.OLD"), latest=["toy"])
    lab.index.add("toy", "2.0", toy.files(body) | {"toy/__init__.py": "from toy.core import mean\nNEW = 1"})
    side = lab.run("--side", "latest").sides["latest"]
    assert (side["verdict"], side["outdated"]) == (state, state == "inconclusive")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wheel", "listed"),
    [
        ({"requires": ["bolt>9"]}, {}),
        ({"tag": "cp311-cp311-manylinux_2_99_x86_64"}, {}),
        ({}, {"requires-python": ">=3.99"}),
    ],
)
def test_a_release_that_does_not_install_is_not_replaced_by_an_older_one(lab, wheel, listed):
    lab.bug(latest=["toy"])
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT))
    lab.index.add("toy", "3.0", toy.files(toy.BUGGY), **wheel)
    lab.index.listings["toy"][-1] |= listed
    assert night(lab)[:2] == (0, ["the newest release could not be installed"])


@pytest.mark.slow
def test_an_index_that_stays_down_needs_a_person(lab):
    lab.bug(latest=["toy"])
    assert night(lab)[0] == 0
    del lab.index.listings["toy"]
    assert [night(lab)[0] for _ in range(3)] == [0, 0, 3]
    assert night(lab, "--no-latest")[:2] == (0, [])


@pytest.mark.slow
def test_yanked_releases_and_candidates_are_not_the_newest(lab):
    lab.bug(latest=["toy"])
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT))
    lab.index.add("toy", "3.0", toy.files(toy.BUGGY), yanked=True)
    lab.index.add("toy", "4.0rc1", toy.files(toy.BUGGY))
    assert night(lab)[:2] == (0, ["upstream fixed this in toy 2.0 or earlier"])


@pytest.mark.slow
def test_a_gate_on_the_newest_release_is_not_passed_by_its_fix(lab):
    lab.bug(latest=["toy"], control=None)
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT))
    assert night(lab, "--fail-on-slowdown", "5")[:2] == (3, ["could not tell"] * 2)


@pytest.mark.slow
def test_a_fix_that_makes_the_script_skip_has_not_passed(lab):
    lab.bug(toy.SCRIPT, patches={"fix.patch": toy.patch("import repro_probe; repro_probe.skip('no')")})
    assert night(lab)[:2] == (3, ["skipped"])


@pytest.mark.slow
def test_another_control_is_no_shift_in_throughput(lab):
    # The script's clock counts work done, so that no real time is measured.
    clock = "import itertools, time\ntime.perf_counter = itertools.count(1, len(values) + 1).__next__\n"
    for count in (3, 3, 3, 9, 9, 9):
        lab.bug(f"{toy.SCRIPT}{clock}probe.measure('means/s', lambda: 1)", control={"count": count})
        assert night(lab, "timing_seconds=0")[:2] == (0, [])


@pytest.mark.slow
def test_the_first_night_knows_that_upstream_had_fixed_it(lab):
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT))
    lab.index.add("toy", "3.0", toy.files(toy.BUGGY), uploaded="2024-07-01")
    lab.bug(latest=["toy"], sides={"after": {"install": ["toy==2.0"]}})
    lab.repro("env", "lock", "toy")
    assert night(lab)[:2] == (1, ["the bug is back in toy 3.0"])


def test_only_tonights_series_fail_the_night(lab):
    write_night(lab.root / "results", 0, {"before": "reproduced", "after": "masked"})
    lab.bug()
    assert night(lab)[:2] == (0, [])
    lab.bug(patches={"fix.patch": toy.patch(toy.MASK)})
    status, headlines, result = night(lab)
    assert (status, headlines, junit(lab)) == (1, ["fixed → masked"], {"after": "failure"})
    assert list(result.json["changes"][0]["packages"]) == ["[patch]"]


def test_mistakes_are_refused_before_anything_runs(lab):
    lab.bug()
    lab.repro("nightly", "tyo").assert_refused("toy")
    lab.write("site/index.html", "mine")
    lab.repro("nightly", "toy", "--out", "site").assert_refused("not a dashboard")
    lab.write("results/new/records.jsonl", '{"format": 2}')
    lab.repro("nightly", "toy").assert_refused("format 2")
    assert not lab.index.downloads


def test_accept_needs_a_known_change_and_a_note(lab):
    write_night(lab.root / "results", 0, {"before": "reproduced", "after": "masked"})
    (change,) = lab.repro("history", "--json").json["changes"]
    mistyped = lab.repro("accept", change["id"][:-1], "--note", "x")
    mistyped.assert_refused("repro history")
    assert change["id"] not in mistyped.err  # the nearest id may be a real regression's
    lab.repro("accept", change["id"], "--note", " ").assert_refused("--note")
    lab.repro("history", "tyo").assert_refused("toy")


def test_the_command_that_accepts_a_change_works_as_shown(lab):
    write_night(lab.root / "our nights", 0, {"before": "reproduced", "after": "masked"})
    history = ("history", "--results", "our nights")
    shown = re.search("repro (accept .*)", lab.repro(*history).out)[1]
    assert lab.repro(*shlex.split(shown)).status == 0
    assert [change["open"] for change in lab.repro(*history, "--json").json["changes"]] == [False]


@pytest.mark.slow
def test_a_served_bug_is_tried_on_the_newest_release(lab):
    tool.publish(lab.index, "3.0", toy.BUGGY)
    served = {"serve": "toy serve --port $PORT", "command": "curl -s localhost:$PORT/mean"}
    lab.plain_bug("", **served, latest=["toy"], environment={"under_test": ["toy==3.0"]}, needs_lock=False)
    (lab.catalog / "repros/toy/locks/before.txt").unlink(missing_ok=True)
    assert night(lab)[:2] == (0, [])
    tool.publish(lab.index, "3.1", toy.RIGHT)
    assert night(lab)[:2] == (0, ["upstream fixed this in toy 3.1"])


@pytest.mark.slow
def test_a_repeat_with_another_lock_teaches_the_nightly_nothing(lab):
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT), ["bolt"], uploaded="2024-06-01")
    lab.bug(latest=["toy<2"], sides={})
    repeat = ("run", "toy", "--side=latest", "--json", "--lock")
    assert lab.repro(*repeat, lab.write("lock.txt", "toy==2.0\nbolt==2.0\n")).verdicts == {"latest": "fixed"}
    assert lab.repro("nightly", "toy").status == 0
    lab.repro(*repeat, lab.write("lock.txt", "bolt==2.0\n")).assert_refused("no toy")
    lab.repro(*repeat, lab.write("lock.txt", "toy>1\n")).assert_refused("not a pin")
