"""What the harness costs: to start, to run a bug, and to add a side."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.by_hand import run_by_hand, scenario
from benchmarks.timing import Figure, median_seconds, repro, seconds
from harness.environment.build import Builder
from harness.environment.cache import Cache, disk_bytes
from harness.environment.lock import write_locks
from harness.execution.job import Job
from harness.execution.placement import Devices
from harness.scenario.sides import with_installed

BUG = "qwen2vl-rope"


def start_up(scratch: Path) -> Iterator[Figure]:
    taken = median_seconds(partial(repro, "list"), rounds=11)
    yield Figure("repro list", f"{taken:.2f} s", "under 0.4 s", taken < 0.4)


def overhead(scratch: Path) -> Iterator[Figure]:
    rope = scenario(BUG, "device=cpu")
    with closing(Cache()) as cache:
        environments = [Builder(cache).build(rope, side) for side in rope.sides]
    jobs = [
        Job(rope, config, each, Devices(cores=(0,)))
        for config in filter(None, (rope.config, rope.control))
        for each in environments
    ]
    run = partial(repro, "run", BUG, "device=cpu", "--results")
    run(scratch / "warm-up")
    by_hand, harness = (
        sum(seconds(partial(run_by_hand, job)) for job in jobs),
        seconds(partial(run, scratch / "timed")),
    )
    # The scripts' own times vary by more than the harness takes, so take them out of the same run.
    (records,) = scratch.glob("timed/*/records.jsonl")
    added = harness - sum(json.loads(line).get("seconds") or 0 for line in records.read_text().splitlines())
    measured = f"{added:.2f} s outside the scripts; in all {harness:.1f} s against {by_hand:.1f} s by hand"
    yield Figure(f"overhead on {BUG}", measured, "under 5% or 0.5 s", added < max(0.5, 0.05 * by_hand))


def second_side(scratch: Path) -> Iterator[Figure]:
    rope = scenario(BUG)
    before, patched = rope.sides[0], rope.sides[-1]
    other = replace(
        before,
        packages=with_installed(before.packages, ["verl==0.4.1"]),
        lock_file=scratch / "lock.txt",
        over=before,
    )
    write_locks([other])
    with closing(Cache()) as cache:
        Builder(cache).build(rope, other)  # warms uv's cache
        root = cache.root
    with (
        tempfile.TemporaryDirectory(dir=root) as empty,
        patch.dict(os.environ, REPRO_CACHE_DIR=empty),
        closing(Cache()) as cache,
    ):
        builder = Builder(cache)
        builder.build(rope, before)
        for what, side in (("a patch", patched), ("one package", other)):
            size = disk_bytes(cache.root)
            taken = seconds(partial(builder.build, rope, side))
            megabytes = (disk_bytes(cache.root) - size) / 1e6
            measured = f"{taken:.2f} s, {megabytes:.1f} MB"
            yield Figure(
                f"a second side: {what}", measured, "under 2 s and 50 MB", taken < 2 and megabytes < 50
            )
