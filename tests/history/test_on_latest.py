"""A side `latest` with an environment, a script or a reason of its own."""

import shlex

import pytest

from support import toy

pytestmark = pytest.mark.slow

RENAMED = toy.SCRIPT.replace("toy.mean(", "toy.average(")
OWN_SCRIPT = {"script": "latest.py"}


def release(lab, version, body):
    """One that has another name for `mean`."""
    files = toy.files(body) | {"toy/__init__.py": "from toy.core import mean as average\n"}
    lab.index.add("toy", version, files, ["bolt"], uploaded="2024-07-01")


def bug(lab, on_latest, script=toy.SCRIPT, latest_script=RENAMED, **config):
    folder = lab.bug(script, **{"latest": ["toy"], "sides": {}, "on_latest": on_latest, **config})
    (folder / "latest.py").write_text(latest_script)


def comparison(lab, *words):
    (found,) = lab.repro("run", "toy", "--side", "latest", "--json", *words).json["comparisons"]
    return found


def latest(lab, *words):
    return comparison(lab, *words)["sides"][-1]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [(toy.RIGHT, "fixed"), (toy.MASK, "masked"), (toy.BUGGY, "not-fixed"), ("return 0.0", "regressed")],
)
def test_a_script_of_its_own_gets_a_real_verdict(lab, body, verdict):
    release(lab, "3.0", body)
    bug(lab, OWN_SCRIPT)
    assert latest(lab)["verdict"] == verdict


def test_a_script_of_its_own_must_report_the_checks(lab):
    release(lab, "3.0", toy.BUGGY)
    bug(lab, OWN_SCRIPT, latest_script="import toy")
    assert latest(lab)["verdict"] == "regressed"


def test_a_script_of_its_own_cannot_call_the_release_of_before_fixed(lab):
    own = OWN_SCRIPT | {"environment": {"requirements": ["bolt==1.0"]}}
    bug(
        lab,
        own,
        latest_script="import repro_probe\nrepro_probe.check('mean is right', True)",
        latest=["toy<2"],
    )
    assert latest(lab)["verdict"] == "inconclusive"


def test_another_script_is_not_compared_with_before(lab):
    release(lab, "3.0", toy.RIGHT)
    work = "probe.record('who', {!r})\nprobe.measure('means/s', lambda: 1)\n"
    bug(lab, OWN_SCRIPT, toy.SCRIPT + work.format("old"), RENAMED + work.format("new"))
    found = comparison(lab, "--fail-on-slowdown=5", "--fail-on-memory=5")
    side = found["sides"][-1]
    assert (side["verdict"], side["status"], side["speed"], side["memory"]) == ("fixed", 0, None, None)
    assert side["outputs"] == [] and side["throughput"]
    assert any("a script of its own" in note for note in found["notes"])


def test_its_environment_signature_and_stand_ins_are_its_own(lab):
    lab.index.add("nut", "1.0", {"nut.py": ""}, uploaded="2024-07-01")
    lab.index.add("toy", "3.0", toy.files("import nut\nreturn values[0]"), ["bolt"], uploaded="2024-07-01")
    own = {
        "environment": {"requirements": ["nut"]},
        "signature": {"type": "IndexError"},
        "stand_ins": [{"name": "nut", "detail": "an empty one"}],
    }
    bug(lab, own)
    found = comparison(lab)
    assert found["sides"][-1]["verdict"] == "not-fixed"
    assert found["sides"][-1]["changed_packages"]["nut"] == [None, "1.0"]
    assert [each["name"] for each in found["stand_ins"]] == ["nut, on latest"]
    assert lab.repro("run", "toy", "--json").json["comparisons"][0]["stand_ins"] == []


def test_a_declared_skip_gives_its_reason_and_fails_no_night(lab):
    bug(lab, {"skip": "it needs a GPU", "environment": {"requirements": ["on-no-index"]}})
    side = latest(lab)
    assert (side["outcome"], side["error"]["message"]) == ("skipped", "it needs a GPU")
    assert lab.repro("nightly", "toy").status == 0
    assert "<skipped" in (lab.root / "dashboard/junit.xml").read_text()
    assert lab.repro("env", "build", "toy", "--side", "latest").status == 0


def test_a_night_searches_with_the_script_that_broke(lab):
    release(lab, "3.0", toy.RIGHT)
    bug(lab, OWN_SCRIPT)
    lab.repro("nightly", "toy")
    for version, body in (("4.0", toy.RIGHT), ("5.0", toy.BUGGY), ("6.0", toy.BUGGY)):
        release(lab, version, body)
    changes = lab.repro("nightly", "toy", "--json").json["changes"]
    (search,) = (each["search"] for each in changes if each["search"])
    culprits = [{"package": "toy", "good": "4.0", "bad": "5.0"}]
    assert search["found"]["culprits"] == culprits
    assert lab.repro(*shlex.split(search["command"])[1:], "--json").json["culprits"] == culprits
    by_release = lab.repro("bisect", "toy", "--as-latest", "--package=toy", "--good=3.0", "--bad=6.0")
    assert by_release.status == 0 and "introduced in 5.0" in by_release.out


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ({"on_latest": {"params": {"count": 1}}}, "on_latest: unknown key"),
        ({"on_latest": {"script": "gone.py"}}, 'on_latest: script: no file "gone.py"'),
        ({"on_latest": {"script": "latest.sh"}}, "each other's place"),
        ({"on_latest": {"signature": {"leak": True}}}, "the same signature"),
        ({"on_latest": OWN_SCRIPT, "checks": None}, "name its `checks`"),
        ({"on_latest": OWN_SCRIPT, "latest": None}, "under `latest`"),
    ],
)
def test_a_mistake_is_named(lab, config, problem):
    bug(lab, **config)
    shown = lab.repro("show", "toy")
    assert shown.status == 2 and problem in shown.err
