"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str
    met: bool


def repro(*words: str | Path, **variables: str) -> bytes:
    command = [sys.executable, "-m", "harness", *words]
    return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True).stdout


def last_side(*words: str | Path) -> dict[str, Any]:
    (comparison,) = json.loads(repro(words[0], "--json", *words[1:]))["comparisons"]
    return dict(comparison["sides"][-1])


def seconds_and_peak_mib(*words: str | Path) -> tuple[float, float]:
    command = [sys.executable, "-m", "harness", *map(str, words)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_seconds(action: Callable[[], object], rounds: int) -> float:
    action()
    return median(seconds(action) for _ in range(rounds))
