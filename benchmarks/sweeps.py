"""Sweeps: against a fresh process for each run, and as they grow."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.by_hand import scenario, write_cell
from benchmarks.timing import Figure, repro, seconds, seconds_and_peak_mib

BUG = "qwen2vl-rope"
AXES = {
    "truncation": ("left", "right"),
    "max_prompt_length": ("512", "1024", "4096"),
    "dtype": ("float32", "bfloat16"),
    "seed": ("0", "1"),
}
BASELINE = (sys.executable, "-m", "benchmarks.multirun")
SWEPT = [f"{key}={','.join(values)}" for key, values in AXES.items()]
CELLS = [
    [f"{key}={value}" for key, value in zip(AXES, each, strict=True)] for each in product(*AXES.values())
]
# BENCH_STRIDE=7 runs the slow baselines on every seventh cell only, and scales their time.
SAMPLED = CELLS[:: int(os.environ.get("BENCH_STRIDE", 1))]


def sweep(scratch: Path) -> Iterator[Figure]:
    cores = len(os.sched_getaffinity(0))

    def files() -> list[str]:
        return [write_cell(scenario(BUG, *cell), scratch) for cell in SAMPLED]

    def shell_loop(listed: list[str]) -> None:
        subprocess.run(
            ["xargs", "-n1", f"-P{cores}", *BASELINE], input="\n".join(listed), text=True, check=True
        )

    def multirun(listed: list[str]) -> None:
        # Hydra's own launcher is serial, so equal parallelism takes one multirun for each core.
        shares = [",".join(listed[core::cores]) for core in range(min(cores, len(listed)))]
        commands = [
            [*BASELINE, "--multirun", f"+cell={share}", f"hydra.sweep.dir={scratch}/hydra"]
            for share in shares
        ]
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(partial(subprocess.run, check=True, capture_output=True), commands))

    for_loop, for_hydra = files(), files()
    ours = seconds(partial(repro, "run", BUG, *SWEPT, "device=cpu", "--results", scratch))
    for name, baseline in (
        ("a shell loop", partial(shell_loop, for_loop)),
        ("--multirun", partial(multirun, for_hydra)),
    ):
        yield _against(name, ours, seconds(baseline), 5)


def one_core(scratch: Path) -> Iterator[Figure]:
    def loop(*words: str) -> None:
        for cell in SAMPLED:
            run(*cell, *words)

    run, cores = partial(repro, "run", BUG, "device=cpu", "--results", scratch), os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        ours = seconds(partial(run, *SWEPT))
        figure = _against("a loop of repro run", ours, seconds(loop), 8)
        untimed = seconds(partial(loop, "timing_seconds=0")) * len(CELLS) / len(SAMPLED)
        yield replace(figure, measured=f"{figure.measured}; {untimed / ours:.1f}× with timing_seconds=0")
    finally:
        os.sched_setaffinity(0, cores)


def _against(name: str, ours: float, of_sampled: float, target: float) -> Figure:
    theirs = of_sampled * len(CELLS) / len(SAMPLED)
    scaled = f", scaled from {len(SAMPLED)} cells" if SAMPLED != CELLS else ""
    measured = f"{theirs / ours:.1f}×: {ours:.0f} s against {theirs:.0f} s{scaled}"
    return Figure(
        f"{len(CELLS)} cells against {name}", measured, f"at least {target}×", theirs / ours >= target
    )


def growth(scratch: Path) -> Iterator[Figure]:
    (scratch / "nothing.py").write_text("import six\nassert six.PY2\n")
    words = ["check", str(scratch / "nothing.py"), "--before", "six==1.17.0", "--results", str(scratch)]
    repro(*words)
    (small, low), (large, high) = (
        seconds_and_peak_mib(*words, f"seed=range({cells})") for cells in (100, 1000)
    )
    yield Figure(
        "100 and 1,000 cells", f"{small:.1f} s and {large:.1f} s", "under 12× the time", large < 12 * small
    )
    measured = f"{low:.0f} MiB and {high:.0f} MiB"
    yield Figure("their peak memory", measured, "under 1.25× the memory", high < 1.25 * low)
