"""Does a comparison of speed give an answer with no flag, and the right one?"""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.timing import Figure, last_side

_TRIALS = 5
_BUG = "qwen2vl-rope"
_SCRIPT = """
import os, time, repro_probe as probe
calls = []
def work():
    started = time.perf_counter()
    time.sleep(0.06 if os.environ.get("STALLS") and len(calls) % 5 == 4 else 0.01)
    calls.append(time.perf_counter() - started)
    return 1
probe.measure("calls/s", work)
print(min(calls))
"""


def answers(scratch: Path) -> Iterator[Figure]:
    """The baseline is a process for each sample, which a script gets if it names a fixed port."""
    catalog, repository = scratch / "catalog", Path(__file__).parents[1]
    (catalog / "configs/bug").mkdir(parents=True)
    shutil.copy(repository / f"configs/bug/{_BUG}.yaml", catalog / "configs/bug/baseline.yaml")
    script = shutil.copytree(repository / "repros" / _BUG, catalog / "repros/baseline") / "repro.py"
    script.write_text(f"{script.read_text()}# master_port 29999\n")

    def trials(bug: str) -> tuple[int, float]:
        run = partial(last_side, "run", bug, "device=cpu", "--catalog", catalog, "--results", scratch)
        started = time.perf_counter()
        answered = sum(run()["speed"]["change"] != "unknown" for _ in range(_TRIALS))
        return answered, (time.perf_counter() - started) / _TRIALS

    (ours, each), (theirs, their_each) = trials(_BUG), trials("baseline")
    measured = f"{ours} of {_TRIALS}, in {each:.0f} s each; with a process for each sample"
    measured += f", {theirs} of {_TRIALS} in {their_each:.0f} s each"
    yield Figure(f"{_BUG} with an answer", measured, "all", ours == _TRIALS)


def stalls(scratch: Path) -> Iterator[Figure]:
    """One call in five takes six times as long, which halves the throughput."""

    def best_call(side: str) -> float:
        return min(float(log.read_text()) for log in scratch.glob(f"*/logs/*.{side}.*.log"))

    (scratch / "stall.py").write_text(_SCRIPT)
    speed = _speed(scratch, "variables.STALLS=1", scratch / "stall.py")
    by_best_call = best_call("before") / best_call("after")
    measured = f"{speed['change']}, {speed['ratio']:.2f}×; by its best call, {by_best_call:.2f}×"
    yield Figure("a side that stalls one call in five", measured, "slower", speed["change"] == "slower")


def wall_time(scratch: Path) -> Iterator[Figure]:
    speed = _speed(scratch, "variables.PAUSE=1.25", "timing_seconds=60", "--", "sleep ${PAUSE:-1}")
    measured = f"{speed['change']}, {speed['ratio']:.2f}× against a true 0.80×"
    is_near = abs(speed["ratio"] / 0.8 - 1) < 0.05
    yield Figure("a command that sleeps for 1.25 s in place of 1 s", measured, "within 5%", is_near)


def _speed(scratch: Path, setting: str, *what: str | Path) -> Any:
    sides = ("--before", "six==1.17.0", "--after", setting, "--expect", "unaffected")
    return last_side("check", *sides, "--results", scratch, *what)["speed"]
