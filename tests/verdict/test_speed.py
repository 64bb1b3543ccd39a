import random

import pytest

from harness.model import Speed
from harness.verdict.rules import speed_status
from harness.verdict.speed import compare_speed, is_precise
from support import toy


def pairs(seed, ratio, count=20, noise=0.04):
    """Processes that drift together, differ each by its own luck, and are sometimes hit hard."""
    draw = random.Random(seed)

    def luck():
        return draw.lognormvariate(0, noise) * (0.6 if draw.random() < 0.03 else 1)

    drifts = [draw.uniform(50, 100) for _ in range(count)]
    return [(drift * luck(), drift * ratio * luck()) for drift in drifts]


def test_noise_is_seldom_flagged_and_a_tenth_is_mostly_found():
    assert sum(compare_speed(pairs(seed, 1)).change in ("faster", "slower") for seed in range(200)) <= 4
    assert sum(compare_speed(pairs(seed, 0.9)).change == "slower" for seed in range(100)) >= 90


@pytest.mark.parametrize(("usual", "every", "stalled"), [(1.12, 10, 0.06), (1, 18, 0.19), (0.9, 10, 0.1)])
def test_rare_stalls_count_whatever_the_other_samples_say(usual, every, stalled):
    measured = [(1.0, stalled if number % every == 4 else usual) for number in range(180)]
    true_ratio = len(measured) / sum(1 / side for _, side in measured)
    assert speed_status(compare_speed(measured[:20]), 15) != 0
    assert (compare_speed(measured).change, compare_speed(measured).ratio) == (
        "slower",
        pytest.approx(true_ratio),
    )


def measured_until_precise(seed, ratio, noise):
    drawn = pairs(seed, ratio, 200, noise)
    return next(speed for count in range(20, 201, 5) if is_precise(speed := compare_speed(drawn[:count])))


def test_more_noise_takes_more_pairs_and_keeps_the_error_rates():
    assert measured_until_precise(0, 1, noise=0.01).pairs == 20
    identical, slower = (
        [measured_until_precise(seed, ratio, 0.09) for seed in range(100)] for ratio in (1, 0.9)
    )
    assert max(speed.pairs for speed in slower) > 50
    assert sum(speed.change in ("faster", "slower") for speed in identical) <= 2
    assert sum(speed.change == "slower" for speed in slower) >= 90
    assert [speed.pairs for speed in identical] == [speed.pairs for speed in slower]


@pytest.mark.parametrize(
    ("measured", "change"),
    [
        (pairs(0, 0.5, count=4), "unknown"),
        (pairs(0, 1, count=5, noise=0.3), "unknown"),
        (pairs(0, 0.99, noise=0.0001), "same"),
        (pairs(0, 1.5), "faster"),
        ([(1.0, 1.0)] * 9, "same"),
    ],
)
def test_a_change_needs_data_significance_and_size(measured, change):
    assert compare_speed(measured).change == change


# The script's clock is the toy's count of work done, so that no real time is measured.
TIMED = toy.SCRIPT + (
    "import itertools, time\n"
    "ticks = itertools.count(1, getattr(toy.mean, 'cost', 1))\n"
    "time.perf_counter = lambda: next(ticks)\n"
    "probe.measure('means/s', lambda: 1)"
)


@pytest.mark.slow
def test_the_gate_judges_the_scenario_itself_where_before_passes_it(lab):
    lab.bug(TIMED, timing_runs=5)
    fix = lab.fixes(f"mean.cost = 10 if len(values) == 7 else 1\n{toy.RIGHT}")
    result = lab.run("count=7", *fix, "--fail-on-slowdown", "5")
    assert (result.status, result.sides["fix"]["speed"]["ratio"]) == (1, pytest.approx(0.1))


def test_a_second_measurement_does_not_replace_the_first(lab):
    lab.plain_bug(f"{TIMED}\nprobe.measure('sums/s', lambda: 1)")
    assert "called twice" in lab.run("count=1").sides["before"]["error"]["message"]


@pytest.mark.slow
def test_the_gate_fails_a_slower_side_and_sides_take_turns(lab):
    lab.bug(TIMED, timing_runs=5)
    fixes = lab.fixes(toy.RIGHT, f"mean.cost = 2\n{toy.RIGHT}")
    result = lab.run(*fixes, "--fail-on-slowdown", "40")
    assert [(side["speed"]["change"], side["status"]) for side in result.comparison["sides"][1:]] == [
        ("same", 0),
        ("slower", 1),
    ]
    assert (result.status, result.sides["fix-2"]["speed"]["ratio"]) == (1, pytest.approx(0.5))
    timed = [run for run in lab.records() if run["purpose"] == "timing"]
    assert [(run["side"], len(run["throughput"]["samples"])) for run in timed] == [
        ("before", 20),
        ("fix", 20),
        ("fix-2", 20),
    ]
    assert lab.run(*fixes, "--fail-on-slowdown", "60").status == 0


STALLING = toy.SCRIPT + (
    "import itertools, time\n"
    "clock, calls = [0], itertools.count()\n"
    "time.perf_counter = lambda: clock[0]\n"
    "def work():\n"
    "    clock[0] += 1 if next(calls) % getattr(toy.mean, 'every', 1) else getattr(toy.mean, 'stall', 1)\n"
    "    return 1\n"
    "probe.measure('means/s', work)"
)


@pytest.mark.slow
@pytest.mark.parametrize(("every", "stall"), [(5, 3), (30, 100)])
def test_a_fix_that_stalls_now_and_then_is_slower(lab, every, stall):
    lab.bug(STALLING)
    result = lab.run(
        *lab.fixes(f"mean.every, mean.stall = {every}, {stall}\n{toy.RIGHT}"), "--fail-on-slowdown", "99"
    )
    assert (result.sides["fix"]["verdict"], result.sides["fix"]["speed"]["change"]) == ("fixed", "slower")


@pytest.mark.slow
def test_a_job_stands_still_between_its_turns(lab):
    """A thread of each side writes its pid for as long as it lives, and the workload reads that."""
    watching = f"""
import os, threading, time
def write():
    while True:
        open('{lab.root}/last', 'a').write(f'{{os.getpid()}} ')
        time.sleep(0.001)
threading.Thread(target=write, daemon=True).start()
def work():
    time.sleep(0.002)
    start = os.path.getsize('{lab.root}/last')
    time.sleep(0.005)
    others = set(open('{lab.root}/last').read()[start:].split()) - {{str(os.getpid())}}
    open('{lab.root}/others', 'a').write(' '.join(others))
    return 1
import itertools
time.perf_counter = itertools.count().__next__
probe.measure('means/s', work)
"""
    lab.bug(toy.SCRIPT + watching)
    lab.run(*lab.fixes(toy.RIGHT), "--fail-on-slowdown", "99")
    assert max(len(run["throughput"]["samples"]) for run in lab.records() if run["throughput"]) > 1
    assert (lab.root / "others").read_text() == ""


@pytest.mark.slow
def test_sides_that_cannot_live_at_once_are_timed_one_at_a_time(lab):
    lock = f"import fcntl\nheld = open('{lab.root}/lock', 'w')\nfcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    lab.bug(lock + TIMED, timing_runs=6)
    fix = lab.run(*lab.fixes(toy.RIGHT), "timing_seconds=60").sides["fix"]
    assert (fix["verdict"], fix["speed"]["change"]) == ("fixed", "same")
    assert {len(run["throughput"]["samples"]) for run in lab.records() if run["throughput"]} == {1}


@pytest.mark.slow
def test_a_check_that_fails_only_while_it_is_timed_counts(lab):
    lab.bug(TIMED + "\nprobe.check('it lasts', next(ticks) < 100 or not hasattr(toy.mean, 'tires'))")
    result = lab.run(*lab.fixes(f"mean.tires = True\n{toy.RIGHT}"))
    assert result.sides["fix"]["verdict"] == "regressed"


@pytest.mark.slow
def test_a_small_finding_is_measured_again_with_fresh_processes(lab):
    lab.bug(TIMED)
    result = lab.run(*lab.fixes(f"mean.cost = 1.06\n{toy.RIGHT}"))
    timed = [run["side"] for run in lab.records() if run["purpose"] == "timing"]
    assert (result.sides["fix"]["speed"]["change"], timed) == ("slower", ["before", "fix"] * 2)


@pytest.mark.slow
def test_a_run_that_is_only_timed_may_leave_out_checks_that_its_side_has_passed(lab):
    script = """
        import repro_probe as probe, toy
        if not probe.is_only_timed:
            toy.mean([2.0] * probe.params["count"])
            probe.check("mean is right", "else" in open(toy.core.__file__).read())
        probe.measure("calls/s", lambda: 1)
    """
    lab.bug(script)
    result = lab.run("timing_seconds=20", "timing_runs=2")
    timed = {run["side"]: (run["outcome"], len(run["checks"])) for run in lab.records()[4:]}
    assert timed == {"before": ("wrong", 1), "after": ("pass", 0)}
    assert (result.verdicts, len(result.sides["after"]["control"]["checks"])) == ({"after": "fixed"}, 1)


def test_an_unknown_says_what_would_settle_it(lab):
    lab.bug(TIMED)
    result = lab.run(*lab.fixes(toy.RIGHT), "timing_seconds=0.001")
    assert result.sides["fix"]["speed"]["change"] == "unknown"
    assert "no time for enough samples, so give timing_seconds=" in result.comparison["notes"][0]


def test_a_gate_without_a_measurement_cannot_tell(lab):
    lab.bug(control=None)
    assert lab.run("--fail-on-slowdown", "5").status == 3
    assert lab.run("--side", "before", "--fail-on-slowdown", "5").status == 3


@pytest.mark.slow
def test_a_command_without_a_probe_is_compared_by_its_wall_time_when_that_is_asked_for(lab):
    lab.bug(command="python -c 'import toy; toy.mean([1])'", checks=None, control=None)
    slower = (*lab.fixes(f"import time; time.sleep(0.3); {toy.RIGHT}"), "--expect", "unaffected")
    assert lab.run(*slower).sides["fix"]["speed"] is None
    result = lab.run(*slower, "--fail-on-slowdown", "10", "timing_runs=8")
    assert (result.status, result.sides["fix"]["speed"]["change"]) == (1, "slower")
    assert result.sides["fix"]["throughput"]["value"] < 1 / 0.3
    assert {run["throughput"]["method"] for run in lab.records()[2:]} == {"wall time"}


def test_a_gate_is_not_passed_by_noise():
    assert speed_status(Speed("unknown", 0.4, (0.01, 20)), 10) == 3
    assert speed_status(Speed("unknown", 1.1, (0.95, 1.3)), 10) == 0
    assert speed_status(Speed("same", 0.96, (0.91, 1.01)), 3) == 3


def test_a_tight_gate_measures_for_longer():
    speed = Speed("same", 1, (0.96, 1.04), 20)
    assert [is_precise(speed, gate) for gate in (None, 10, 3, 0)] == [True, True, False, False]
