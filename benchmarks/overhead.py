"""What the harness costs to start, and to run a bug."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import harness
from benchmarks.by_hand import scenario, write_cell
from benchmarks.multirun import run_cell
from benchmarks.timing import Figure, median_seconds, repro, seconds

BUG = "qwen2vl-rope"


def start_up(scratch: Path) -> Iterator[Figure]:
    taken = median_seconds(partial(repro, "list"), rounds=11)
    yield Figure("repro list", f"{taken:.2f} s", "under 0.4 s", taken < 0.4)


_OBSERVED = """
import os, subprocess, sys, time, venv
import repro_probe as probe

venv.create("unobserved", symlinks=True)

def start(python, variables):
    started = time.perf_counter()
    subprocess.run([python, os.path.join(os.path.dirname(__file__), "child.py")], env=variables, check=True)
    return time.perf_counter() - started

def workload():
    words = []
    for number in range(20_000):
        words.append(str(number))
    return len(words)

added = sorted(start(sys.executable, None) - start("unobserved/bin/python", {}) for _ in range(51))[25]
plain = {}
exec("def workload():\\n words = []\\n for number in range(20_000): words.append(str(number))", plain)

def ratio():
    times = [time.perf_counter(), plain["workload"](), time.perf_counter(), workload(), time.perf_counter()]
    return (times[2] - times[0]) / (times[4] - times[2])

ratios = []
probe.measure("rounds/s", lambda: ratios.append(ratio()) or 1)
probe.check("figures", True, f"{added} {sorted(ratios)[len(ratios) // 2]}")
"""


def observer(scratch: Path) -> Iterator[Figure]:
    """Against the same child in a Python that has no observer, and the same loop in code without counters."""
    (scratch / "child.py").write_text("print(end='')\n")
    (scratch / "observed.py").write_text(_OBSERVED)
    [comparison] = harness.check(scratch / "observed.py", before="six", results=scratch / "results")
    added, ratio = map(float, comparison.sides["before"].checks[0].detail.split())
    yield Figure("observing a process", f"{added * 1000:.1f} ms", "under 20 ms", added < 0.02)
    yield Figure("a timed loop of Python", f"{ratio:.2f}× unobserved", "at least 0.97", ratio >= 0.97)


def overhead(scratch: Path) -> Iterator[Figure]:
    run = partial(repro, "run", BUG, "device=cpu", "timing_seconds=0", "launcher.jobs=1", "--results")
    cell = write_cell(scenario(BUG), scratch)
    forked, by_hand = seconds(partial(run, scratch / "forked")), seconds(partial(run_cell, cell))
    allowed = max(0.5, 0.05 * by_hand)
    measured = f"{forked:.1f} s against {by_hand:.1f} s by hand"
    yield Figure(BUG, measured, "adds under 5% or 0.5 s", forked < by_hand + allowed)
    # The scripts' own times vary by more than the harness takes, so take them out of the same run.
    fresh = seconds(partial(run, scratch / "fresh", "fork=false"))
    (records,) = scratch.glob("fresh/*/records.jsonl")
    added = fresh - sum(json.loads(line).get("seconds") or 0 for line in records.read_text().splitlines())
    measured = f"{added:.2f} s of {fresh:.1f} s outside the scripts"
    yield Figure(f"{BUG} fork=false", measured, "under 5% or 0.5 s", added < allowed)
