"""What a repro script imports to talk to the harness. Standard library only, Python 3.9+.

import repro_probe as probe

output = run(probe.params["num_beams"])
probe.check("output equals the reference", output == reference, f"got {output}")
probe.measure("tokens/s", lambda: len(run(1)))
"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

if "REPRO_JOB" not in os.environ:
    raise SystemExit("this script takes its parameters from the harness: start it with `repro run`")

_job = json.loads(Path(os.environ["REPRO_JOB"]).read_text("utf-8"))

params: dict[str, Any] = _job["params"]
"""The bug's parameters, with `scale`, and `model` and `backend` if it has them."""

seed: int = _job["seed"]

device: str = _job["device"]
"""`cpu` or `cuda`. Only the job's own GPUs are visible."""

gpus: int = _job["gpus"]

_MAX_DETAIL = 2000
_MIN_SAMPLES = 3
# Short, so that the sides' processes lie close in time: many of them beat a few long ones.
_MEASURE_SECONDS = 0.1


def check(name: str, ok: object, detail: str = "") -> bool:
    """Report whether the output is right. A name that is reported twice must hold both times."""
    _emit(event="check", name=str(name), ok=bool(ok), detail=str(detail)[:_MAX_DETAIL])
    if not ok:
        print(f"check failed: {name}: {detail}"[:_MAX_DETAIL], file=sys.stderr)
    return bool(ok)


def measure(unit: str, workload: Callable[[], float]) -> None:
    """Time `workload`, which returns how much it did, after one call to warm it up."""
    workload()
    samples: list[float] = []
    end = time.perf_counter() + _MEASURE_SECONDS
    while len(samples) < _MIN_SAMPLES or (time.perf_counter() < end and len(samples) < 200):
        _wait_for_device()
        started = time.perf_counter()
        amount = float(workload())
        _wait_for_device()
        samples.append(amount / (time.perf_counter() - started))
    if all(0 < sample < math.inf for sample in samples):
        _emit(event="throughput", unit=unit, samples=samples)


def skip(reason: str) -> NoReturn:
    """End the run as `skipped`: with these parameters or this hardware it cannot tell."""
    _emit(event="skip", reason=reason)
    raise SystemExit(0)


def _wait_for_device() -> None:
    torch = sys.modules.get("torch")
    if torch is not None and device == "cuda" and torch.cuda.is_initialized():
        for index in range(torch.cuda.device_count()):
            torch.cuda.synchronize(index)


def _emit(**event: object) -> None:
    with Path(_job["events"]).open("a", encoding="utf-8", errors="replace") as file:
        file.write(json.dumps(event, ensure_ascii=False) + "\n")
