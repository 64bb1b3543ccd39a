"""Runs at the same time, each against the same in single file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.sweeps import BUG, SWEPT
from benchmarks.timing import Figure, repro, seconds
from harness.execution.gpus import discover

_SIMULATED_NVML = Path(__file__).parents[1] / "tests" / "support" / "nvml"


def shared_gpu(scratch: Path) -> Iterator[Figure]:
    """Without a GPU, each run only waits, as if it had a core of its own. That times the scheduler alone."""
    if gpus := discover().gpus:
        what = f"24 cells of {BUG} on one {gpus[0].name}"
        words, variables = ["run", BUG, *SWEPT], {"CUDA_VISIBLE_DEVICES": gpus[0].uuid}
    else:
        what = "24 cells that wait for 1 s in each run, on a simulated GPU"
        (scratch / "0").write_text("0")
        (scratch / "wait.py").write_text("import six, time\ntime.sleep(1)\n")
        words = ["check", str(scratch / "wait.py"), "--before", "six==1.16.0", "--after", "six==1.17.0"]
        words += ["seed=range(24)"]
        variables = {"PYTHONPATH": str(_SIMULATED_NVML), "SIMULATED_GPUS": str(scratch)}
        variables |= {"CUDA_VISIBLE_DEVICES": "0"}
    run = partial(repro, *words, "--results", scratch / "results")
    run("launcher.jobs=16", **variables)  # builds the environments
    shared, alone = (seconds(partial(run, f"launcher.jobs={jobs}", **variables)) for jobs in (16, 1))
    measured = f"{alone / shared:.1f}×: {shared:.0f} s against {alone:.0f} s"
    yield Figure(what, measured, "at least 5×", alone / shared >= 5)


def side_by_side(scratch: Path) -> Iterator[Figure]:
    for bug in (BUG, "beam-search-depends-on-batch"):
        run = partial(repro, "run", bug, "device=cpu", "timing_seconds=0", "--results", scratch)
        run()
        together, in_turn = seconds(run), seconds(partial(run, "launcher.jobs=1"))
        measured = f"{together:.1f} s against {in_turn:.1f} s on one core"
        yield Figure(f"the sides of {bug} on free cores", measured, "no slower", together <= in_turn)
