"""Performance bugs: a side that is fast or small by noise, by being wrong or by doing less is not fixed."""

import random
from types import SimpleNamespace

import pytest

import harness
from harness.model import Throughput
from harness.verdict.symptoms import MOST_RUNS, RUNS, find_symptom
from support import tool, toy

MIB = 1 << 20
RIGHT = toy.BUGGY
# The toy says what a call costs and does. That cost is the script's clock, so no real time is measured.
SCRIPT = """
import itertools, time
import repro_probe as probe
import toy

mean, kept = toy.mean, []
probe.check("mean is right", mean([2.0]) == 2.0)
has_bug = probe.params["count"] == 0
cost = getattr(mean, "cost", 4 if has_bug else 1) * getattr(mean, "always", 1)
time.perf_counter = itertools.count(1, cost).__next__


def call():
    kept.append(b"x" * getattr(mean, "leaks", LEAKS))
    assert len(kept) < getattr(mean, "lasts", 1e9) or not exit("worn out")
    return getattr(mean, "does", 10)


probe.measure("means/s", call)
"""


def bug(lab, ailment, leaks=0, script=SCRIPT, **config):
    signature = {ailment: True} if ailment else None
    # Each of the 16 readings then follows a single call, however fast the machine is.
    usual = {"signature": signature, "control": None, "sides": {}, "leak_seconds": 1e-6}
    lab.bug(script.replace("LEAKS", str(leaks)), **usual | config)


def fixes(lab, *settings):
    return lab.fixes(*(f"{each}\n{RIGHT}" for each in settings))


def symptom_on_made_up_runs(ailment, seed, gain, noise, on_control=None):
    """Runs are added for as long as the rule asks for them."""
    draw, runs = random.Random(seed), []

    def add(repeat, control, gain):
        for side, factor in (("before", 1), ("fix", gain)):
            luck = factor * draw.lognormvariate(0, noise)
            run = {
                "side": side,
                "repeat": repeat,
                "control": control,
                "purpose": "judging",
                "outcome": "pass",
            }
            peaks = {"peak_host_bytes": int(1000 * MIB / luck), "peak_gpu_bytes": None}
            runs.append(SimpleNamespace(**run, **peaks, throughput=Throughput("calls/s", (luck,))))

    for repeat in range(RUNS[ailment] if on_control else 0):
        add(repeat, True, on_control)
    for repeat in range(MOST_RUNS + 1):
        add(repeat, False, gain)
        if not (found := find_symptom(ailment, "fix", runs)).wants_runs:
            return found.symptom
    raise AssertionError("it never has enough")


@pytest.mark.parametrize("ailment", ["high_memory", pytest.param("slow", marks=pytest.mark.slow)])
def test_noise_is_seldom_a_cure_and_a_real_gain_is_one(ailment):
    def cures(gain, noise, trials):
        return sum(symptom_on_made_up_runs(ailment, seed, gain, noise) == "absent" for seed in range(trials))

    assert cures(1, 0.2, 100) <= 1
    assert cures(1.05, 0.005, 10) == 0
    assert cures(2, 0.1, 20) == 20
    # With this seed the side is unlucky on the control, by more than the margin.
    assert symptom_on_made_up_runs(ailment, 1, 2, 0.2, on_control=2) == "unknown"
    assert symptom_on_made_up_runs(ailment, 1, 2, 0.05, on_control=1) == "absent"


@pytest.mark.slow
def test_a_leak_is_fixed_only_by_a_side_that_does_the_same_work_and_stays_level(lab):
    bug(lab, "leak", leaks=2 * MIB, timing_seconds=0)
    sides = fixes(
        lab,
        "mean.leaks = 0",
        "mean.leaks = 1 << 18",
        "mean.leaks, mean.does = 0, 5",
        "mean.leaks = 0; return 1",
        "mean.leaks, mean.lasts = 0, 15",
    )
    result = lab.run(*sides)
    assert list(result.verdicts.values()) == [
        "fixed",
        "not-fixed",
        "inconclusive",
        "regressed",
        "inconclusive",
    ]
    (growth,) = result.sides["before"]["growth"]
    assert (growth["change"], growth["bytes_per_call"]) == ("leak", pytest.approx(2 * MIB, rel=0.05))
    notes = "\n".join(result.comparison["notes"])
    assert "fix-3: its workload did 5 in a call" in notes and "fix-5: watching its memory" in notes
    assert "luck" not in notes
    table = harness.load_results(lab.root / "results")
    assert list(table.host_growth[:3]) == ["leak", "steady", "leak"]
    assert table.peak_host_bytes[0] > table.peak_host_bytes[1]


@pytest.mark.slow
def test_a_before_that_does_not_leak_gives_no_fix(lab):
    bug(lab, "leak", timing_seconds=0)
    result = lab.repro("run", "toy", *fixes(lab, "pass", "mean.leaks = 1 << 20"))
    assert (result.status, "FIXED" in result.out) == (1, False)
    assert "UNAFFECTED" in result.out and "REGRESSED" in result.out
    assert "leaks host memory, 1 MiB a call" in result.out and "output differs" not in result.out


@pytest.mark.slow
def test_without_a_signature_a_leak_is_shown_and_decides_nothing(lab):
    bug(lab, None, leak_seconds=1, timing_runs=1)
    sides = fixes(lab, "mean.leaks = 1 << 18", "mean.leaks, mean.lasts = 1 << 18, 15")
    result = lab.run(*sides, "--expect", "unaffected")
    assert (result.status, list(result.verdicts.values())) == (0, ["unaffected"] * 2)
    assert [[each["change"] for each in side["growth"]] for side in result.sides.values()] == [
        [],
        ["leak"],
        [],
    ]
    assert [run["side"] for run in lab.records() if run["purpose"] == "growth"] == ["fix", "fix-2"]


@pytest.mark.slow
def test_a_leak_on_a_simulated_gpu_is_read_from_torchs_allocator(lab):
    torch = (
        "import sys, types\n"
        "cuda = types.SimpleNamespace(is_initialized=lambda: True, device_count=lambda: 2)\n"
        "cuda.memory_allocated, cuda.mem_get_info = lambda index: index * len(kept) << 20, lambda: (1 << 34, 0)\n"
        "sys.modules['torch'] = types.SimpleNamespace(cuda=cuda)\n"
    )
    bug(lab, "leak", script=SCRIPT.replace("def call", f"{torch}def call"))
    growth = lab.run().sides["before"]["growth"]
    assert [(each["of"], each["change"]) for each in growth] == [("host", "steady"), ("gpu", "leak")]
    assert growth[1]["bytes_per_call"] == MIB


@pytest.mark.slow
def test_a_leak_in_the_server_counts_and_the_check_can_be_saved(lab, index):
    tool.publish(index, "3.0", f"mean.kept = [b'x' * (2 << 20), getattr(mean, 'kept', 0)]\n{RIGHT}")
    client = (
        "import os, urllib.request, repro_probe\n"
        "url = f'http://localhost:{os.environ[\"PORT\"]}/mean/2'\n"
        "repro_probe.measure('requests/s', lambda: len(urllib.request.urlopen(url).read()))\n"
    )
    lab.write("client.py", client)
    words = ("--serve", "toy serve --port $PORT", "--leak", "--save", "leaky", "leak_seconds=0.001")
    assert lab.repro("check", "client.py", "--before", "toy==3.0", *words).status == 0
    assert "--leak" in lab.records("comparison")[0]["command"]
    assert "leak: true" in (lab.catalog / "configs/bug/leaky.yaml").read_text()


@pytest.mark.slow
def test_slowness_is_fixed_by_a_clear_gain_that_the_control_does_not_share(lab):
    bug(lab, "slow", control={"count": 3})
    sides = fixes(lab, "mean.cost = 1", "mean.always = 0.95", "mean.always = 0.5")
    result = lab.run(*sides, "timing_seconds=0")
    assert list(result.verdicts.values()) == ["fixed", "not-fixed", "inconclusive"]
    assert result.sides["fix"]["speed"]["ratio"] == pytest.approx(4)
    assert result.sides["fix"]["speed"]["pairs"] >= 20
    assert "as much on the control" in result.comparison["notes"][0]


@pytest.mark.slow
def test_a_high_peak_is_fixed_by_a_saving_that_the_control_does_not_share(lab):
    script = SCRIPT.partition("cost = ")[0] + (
        "held = b'x' * (getattr(mean, 'base', 40) + getattr(mean, 'bug', 40) * has_bug << 20)"
    )
    bug(lab, "high_memory", script=script, control={"count": 3})
    result = lab.run(*fixes(lab, "mean.bug = 0", "mean.bug = 38", "mean.base = 0"))
    assert list(result.verdicts.values()) == ["fixed", "not-fixed", "inconclusive"]
    assert [(side["runs"], side["control"]["runs"]) for side in result.sides.values()][1:3] == [
        (5, 5),
        (1, 1),
    ]


@pytest.mark.slow
def test_a_small_command_is_fixed_only_if_its_output_is_seen_to_stay(lab, index):
    tool.publish(index, "3.0", f"b'x' * (len(values) * 60 << 20)\n{RIGHT}")
    tool.publish(index, "3.1", RIGHT)
    tool.publish(index, "3.2", "return 0")
    command = ("--high-memory", "--", "toy", "mean", "2")
    unseen = tool.check(lab, "--compare", "stdout", *command[:2], "sh", "-c", "toy mean 2 > /dev/null")
    assert (unseen.status, unseen.verdicts) == (3, {"after": "inconclusive"})
    assert "nothing shows that it did the same work" in unseen.comparison["notes"][0]
    seen = tool.check(lab, "--after=toy==3.2", "--compare", "stdout", *command)
    assert list(seen.verdicts.values()) == ["fixed", "regressed"]


@pytest.mark.slow
def test_a_slow_command_is_judged_by_its_wall_time(lab, index):
    """The verdict depends on real time, so it is left to the made-up runs."""
    tool.publish_both(index)
    result = tool.check(lab, "--slow", "--compare", "stdout", "timing_runs=1", "--", "echo", "done")
    before, after = result.sides.values()
    assert (before["symptom"], before["throughput"]["unit"]) == ("present", "runs/s")
    assert after["speed"]["pairs"] >= RUNS["slow"]
    for run in lab.records():
        assert run["throughput"]["method"] == "wall time"
        assert 1 / run["throughput"]["samples"][0] == pytest.approx(run["seconds"], abs=1e-3)


@pytest.mark.slow
def test_a_large_before_that_cannot_be_watched_is_still_compared(lab):
    bug(lab, "high_memory", leaks=6 * MIB, script=SCRIPT.replace("1e9", "15"), leak_seconds=9, timing_runs=1)
    result = lab.run(*fixes(lab, "mean.leaks = 0"))
    assert result.verdicts == {"fix": "fixed"}
    assert "before: watching its memory" in result.comparison["notes"][0]


def test_a_run_that_is_not_timed_takes_one_turn(lab):
    untimed = "from repro_observer import events\nevents.job['is_timed'] = False\n"
    bug(lab, None, script=f"{untimed}{SCRIPT}probe.check('two calls', len(kept) == 2)", timing_seconds=0)
    before = lab.run().sides["before"]
    assert (before["outcome"], before["throughput"]["value"]) == ("pass", 2.5)


def test_what_cannot_judge_a_performance_bug_is_refused(lab):
    bug(lab, "slow")
    lab.repro("share", "toy", "--out", "shared").assert_refused("signature.slow")
    lab.repro("bisect", "toy", "--package=toy", "--bad=1.0", "--good=2.0").assert_refused("give --slower")
    lab.repro("check", "--before=toy==1.0", "--slow", "--leak", "--", "true").assert_refused(
        "--leak and --slow"
    )
    lab.bug(signature={"leak": True, "type": "KeyError"})
    lab.run().assert_refused("`leak` is a whole signature")
