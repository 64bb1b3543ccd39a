"""Runs that go on at the same time: on a simulated GPU of 80 GB, and on free cores."""

import os

import pytest

from support import toy
from support.lab import wait_for

pytestmark = pytest.mark.slow
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

# The folder is spelt in hex, as the harness keeps apart the sides of a script that names a path.
PRELUDE = """
import atexit, fcntl, os, pathlib, time, repro_probe as probe, toy
root = pathlib.Path(bytes.fromhex("{root}").decode())
me = root / f"running-{{os.getpid()}}"

def running():
    return len(list(root.glob("running-*")))

def allocate(gigabytes):
    with open(root / "gpus" / "0", "r+") as used:
        fcntl.flock(used, fcntl.LOCK_EX)
        total = int(used.read()) + (gigabytes << 30)
        used.seek(0)
        used.write(f"{{total:020}}")

def wait_for_company(seconds):
    end = time.monotonic() + seconds
    while running() < 2 and time.monotonic() < end:
        time.sleep(0.01)
    seen = running()
    time.sleep(0.3)  # for the others to see us, and the harness our memory
    (root / f"saw-{{max(seen, running())}}").touch()
    return seen > 1

me.touch()
atexit.register(me.unlink)
"""
FOUR_CELLS = ("seed=range(4)", "launcher.jobs=4")


def script(lab, body):
    return PRELUDE.format(root=str(lab.root).encode().hex()) + body


def most_at_once(lab):
    return max(int(path.name.removeprefix("saw-")) for path in lab.root.glob("saw-*"))


def takes(gigabytes):
    return f"allocate({gigabytes}); wait_for_company(0.7); allocate(-{gigabytes})\n"


@pytest.mark.parametrize(("gigabytes", "fit"), [(15, 2), (20, 1)])
def test_cells_share_a_gpu_within_twice_the_peak_of_one_that_was_alone(lab, gigabytes, fit):
    lab.simulate_gpus(1)
    lab.plain_bug(script(lab, takes(gigabytes) + "probe.measure('calls/s', lambda: 1)"))
    assert lab.run(*FOUR_CELLS).status == 0
    assert most_at_once(lab) == fit
    own = [(run["peak_gpu_bytes"], bool(run["throughput"])) for run in lab.records()]
    assert own[0] == (gigabytes << 30, True)
    assert fit == 1 or set(own[1:]) == {(None, False)}


@pytest.mark.parametrize(("word", "more"), [("timing_seconds=1", ""), ("timeout=60", "out = '/tmp/out'")])
def test_runs_that_are_timed_or_may_meet_have_the_gpu_alone(lab, word, more):
    lab.simulate_gpus(1)
    lab.plain_bug(script(lab, takes(1) + more))
    lab.run("seed=range(3)", "launcher.jobs=3", word)
    assert most_at_once(lab) == 1
    assert [run["peak_gpu_bytes"] for run in lab.records()] == [1 << 30] * 3


def test_a_lack_of_memory_in_company_is_tried_again_alone(lab):
    lab.simulate_gpus(1)
    body = "if wait_for_company(0.7) or probe.seed == 3: raise RuntimeError('CUDA out of memory.')"
    lab.plain_bug(script(lab, body))
    cells = lab.run(*FOUR_CELLS).json["comparisons"]
    assert [cell["sides"][0]["outcome"] for cell in cells] == ["pass", "pass", "pass", "oom"]
    assert any("oom beside other runs, and in pass alone" in note for cell in cells for note in cell["notes"])


def test_a_crash_that_only_company_brings_is_not_learnt_as_the_bug(lab):
    lab.simulate_gpus(1)
    body = "import inspect\nassert 'else' in inspect.getsource(toy.mean) or not wait_for_company(0.7)"
    lab.bug(script(lab, body), signature=None, checks=None, control=None)
    cells = lab.run(*FOUR_CELLS).json["comparisons"]
    assert most_at_once(lab) > 1
    assert {cell["sides"][1]["verdict"] for cell in cells} == {"unaffected"}


def test_a_shared_gpu_goes_to_another_invocation_that_waits_for_it(lab):
    lab.simulate_gpus(1)
    lab.plain_bug(script(lab, "time.sleep(0.1 + probe.seed % 3 / 10)"))
    lab.plain_bug(script(lab, "assert running() == 1"), name="other")
    sweep = lab.start("run", "toy", "seed=range(2000)", "launcher.jobs=3")
    wait_for(lambda: len(list(lab.root.glob("running-*"))) > 1)
    assert lab.repro("run", "other", "--json").sides["before"]["outcome"] == "pass"
    assert sweep.poll() is None


def test_work_for_the_cpu_does_not_queue_behind_a_gpu(lab):
    lab.simulate_gpus(1)
    lab.plain_bug(script(lab, "assert wait_for_company(20)"))
    cells = lab.run("device=cuda,cpu").json["comparisons"]
    assert [(cell["device"], cell["sides"][0]["outcome"]) for cell in cells] == [
        ("cuda", "pass"),
        ("cpu", "pass"),
    ]


@two_cores
@pytest.mark.parametrize(
    ("more", "words", "at_once"),
    [("", (), 2), ("", ("launcher.jobs=1",), 1), ("url = 'http://127.0.0.1:28765'", (), 1)],
)
def test_sides_run_side_by_side_unless_they_may_meet(lab, more, words, at_once):
    lab.bug(script(lab, f"wait_for_company({20 if at_once > 1 else 0.3})\n{more}{toy.SCRIPT}"), control=None)
    assert lab.run(*words).verdicts == {"after": "fixed"}
    assert most_at_once(lab) == at_once
    assert [run["side"] for run in lab.records()] == ["before", "after"]


@two_cores
@pytest.mark.parametrize(
    ("error", "verdict"), [("CUDA out of memory", "fixed"), ("an illegal memory access", "broken")]
)
def test_only_a_lack_of_memory_excuses_a_fix_that_fails_in_company(lab, error, verdict):
    body = f"crowded = wait_for_company(1){toy.SCRIPT}if crowded: raise RuntimeError({error!r})"
    lab.bug(script(lab, body), control=None)
    assert lab.run().verdicts == {"after": verdict}


def test_someone_elses_work_ends_the_sharing(lab):
    lab.simulate_gpus(1)
    lab.plain_bug(script(lab, "(root / 'gpus' / '0.compute').write_text('stranger'); time.sleep(0.1)"))
    cells = lab.run("seed=range(10)", "launcher.jobs=2", "timeout=2").json["comparisons"]
    assert [cell["sides"][0]["outcome"] for cell in cells][-2:] == ["skipped", "skipped"]
