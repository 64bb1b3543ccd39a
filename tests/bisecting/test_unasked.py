"""The searches that a night makes by itself."""

import shlex

import pytest

from support import toy

pytestmark = pytest.mark.slow

SLOW = f"import time; time.sleep(0.02); {toy.RIGHT}"


def night(lab, *words):
    (change,) = lab.repro("nightly", "--no-builtin", "--json", *words).json["changes"]
    return change["search"]


def test_a_night_names_the_dependency_that_broke_latest_and_how_to_repeat_the_search(lab):
    lab.bug(f"import bolt\n{toy.SCRIPT}", latest=["toy"], sides={})
    lab.repro("nightly", "toy")
    lab.index.add("toy", "3.0", toy.files(toy.RIGHT), ["bolt"], uploaded="2024-07-01")
    for version, text in (("3.0", ""), ("4.0", "raise KeyError('worn')"), ("5.0", "raise KeyError('worn')")):
        lab.index.add("bolt", version, {"bolt.py": text}, uploaded="2024-08-01")

    unmade = night(lab, "--search-minutes=0")
    assert (unmade["found"]["is_cut_short"], unmade["found"]["culprits"]) == (True, [])
    made = night(lab)
    assert made["found"]["culprits"] == [{"package": "bolt", "good": "3.0", "bad": "4.0"}]
    summary = (lab.root / "dashboard/summary.md").read_text()
    assert "bolt 3.0 → 4.0" in summary and "repro bisect" in summary
    assert night(lab) == made
    assert (
        lab.repro(*shlex.split(made["command"])[1:], "--json").json["culprits"] == made["found"]["culprits"]
    )


def test_a_search_that_runs_out_of_time_ends_its_job_and_says_so(lab):
    lab.bug(latest=["toy"], sides={})
    lab.repro("nightly", "toy")
    lab.index.add("toy", "3.0", toy.files("import time; time.sleep(600)"), ["bolt"], uploaded="2024-07-01")
    lab.index.add("toy", "4.0", toy.files(toy.BUGGY), ["bolt"], uploaded="2024-08-01")
    found = night(lab, "--search-minutes=0.05")["found"]
    assert (found["is_cut_short"], found["status"]) == (True, 3)
    assert "time ran out" in found["conclusion"]


@pytest.mark.fixes
@pytest.mark.parametrize(("nights", "gate"), [(1, ["--fail-on-slowdown=50"]), (7, [])])
def test_a_night_names_the_release_that_slowed_latest(lab, nights, gate):
    work = "probe.measure('means/s', lambda: time.sleep(0.002) or 1 + toy.mean(values))"
    lab.bug(f"import time\n{toy.SCRIPT}{work}", latest=["toy"], sides={}, timing_seconds=2)
    for _ in range(nights):
        lab.repro("nightly", "toy", *gate)
    for version, body in (("3.0", toy.RIGHT), ("4.0", SLOW), ("5.0", SLOW)):
        lab.index.add("toy", version, toy.files(body), ["bolt"], uploaded="2024-07-01")
    for _ in range(0 if gate else 2):
        lab.repro("nightly", "toy")
    assert night(lab, *gate)["found"]["culprits"] == [{"package": "toy", "good": "3.0", "bad": "4.0"}]


@pytest.mark.fixes
def test_on_a_host_the_package_under_test_is_searched(lab):
    lab.bug(latest=["toy"], sides={})
    lab.repro("nightly", "toy", "env=host")
    for version, body in (("3.0", toy.RIGHT), ("4.0", toy.BUGGY), ("5.0", toy.BUGGY)):
        lab.index.add("toy", version, toy.files(body), ["bolt"], uploaded="2024-07-01")
    assert night(lab, "env=host")["found"]["culprits"] == [{"package": "toy", "good": "3.0", "bad": "4.0"}]
