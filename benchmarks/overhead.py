"""What the harness costs to start, and to run a bug."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.by_hand import scenario, write_cell
from benchmarks.multirun import run_cell
from benchmarks.timing import Figure, median_seconds, repro, seconds

BUG = "qwen2vl-rope"


def start_up(scratch: Path) -> Iterator[Figure]:
    taken = median_seconds(partial(repro, "list"), rounds=11)
    yield Figure("repro list", f"{taken:.2f} s", "under 0.4 s", taken < 0.4)


def overhead(scratch: Path) -> Iterator[Figure]:
    run = partial(repro, "run", BUG, "device=cpu", "timing_seconds=0", "--results")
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
