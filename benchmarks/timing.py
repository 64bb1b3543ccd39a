"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str
    met: bool


def repro(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "harness", *words], check=True, capture_output=True)


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_seconds(action: Callable[[], object], rounds: int) -> float:
    action()
    return median(seconds(action) for _ in range(rounds))
