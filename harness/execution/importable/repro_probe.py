"""What a repro script imports to talk to the harness. Standard library only, Python 3.9+.

import repro_probe as probe

output = run(probe.params["num_beams"])
probe.check("output equals the reference", output == reference, f"got {output}")
probe.record("tokens", output)
probe.measure("tokens/s", lambda: len(run(1)))
"""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from repro_observer import counters, events, exceptions, memory

if not events.job:
    raise SystemExit("this script takes its parameters from the harness: start it with `repro run`")

_job = events.job

params: dict[str, Any] = _job["params"]
"""The bug's parameters, with `scale`, and `model` and `backend` if it has them."""

seed: int = _job["seed"]

device: str = _job["device"]
"""`cpu` or `cuda`. Only the job's own GPUs are visible."""

gpus: int = _job["gpus"]

is_only_timed: bool = _job.get("is_only_timed", False)
"""This side has passed its checks, and runs again for `measure` alone. The script may leave them out."""

_MAX_DETAIL = 2000
_MAX_RECORDED_BYTES = 32 << 20
_timing: list[str] = []
_held_figures: dict[tuple[str, str], list[float]] = {}
# Short, so that the sides' turns lie close in time.
_TURN_SECONDS = 0.02
_TURNS_IN_A_SAMPLE = 5


def check(name: str, ok: object, detail: str = "") -> bool:
    """Report whether the output is right. A name that is reported twice must hold both times."""
    ok, frames = bool(ok), []
    if not ok:
        frames = exceptions.stack_of(sys._getframe(1))
        print(f"check failed: {name}: {detail}"[:_MAX_DETAIL], file=sys.stderr)
    events.emit("check", name=str(name), ok=ok, detail=str(detail)[:_MAX_DETAIL], frames=frames)
    return ok


def record(name: str, value: object) -> None:
    """Keep text, tokens, numbers, an array or a tensor, to be compared with that of `before`."""
    import repro_outputs

    if _timing:
        return
    for own_name, part in repro_outputs.parts(str(name), value):
        output = {"name": own_name, **repro_outputs.described(part)}
        if os.path.getsize(_job["events"]) < _MAX_RECORDED_BYTES:
            events.emit("output", output=output)
        else:
            events.emit("output")


def figure(name: str, value: float, unit: str) -> None:
    """Report a measurement to show beside the throughput. Of several with one name, the median counts."""
    if not math.isfinite(value):
        raise ValueError(f"probe.figure needs a finite number, and {name} is {value}")
    _held_figures.setdefault((str(name), str(unit)), []).append(float(value))
    if not _timing:  # writing would be charged to the workload
        _report_figures()


def skip_check(name: str, reason: str) -> None:
    """Say that a check does not apply. A side may not skip one that `before` ran."""
    events.emit("decline", name=str(name), detail=str(reason)[:_MAX_DETAIL])


def model(source: str | os.PathLike[str] = "") -> str:
    """The path of a checkpoint at the run's scale, of a hub id, a folder, a config.json or a model type.

    Without a source it is that of the scenario's `model`.
    """
    from repro_observer import models

    source = os.path.abspath(source) if os.path.exists(source) else os.fspath(source) or _job["model"]
    if not source:
        raise TypeError("probe.model needs a source, as this scenario names no model")
    local = os.path.join(_job["users_folder"], source)
    return (
        (local if os.path.exists(local) else source)
        if _job["model_scale"] == "full"
        else models.path_of(source)
    )


def measure(unit: str, workload: Callable[[], float]) -> None:
    """Time `workload`, which returns how much it did, after one call to warm it up."""
    samples: list[float] = []
    readings: list[memory.Reading] = []

    def take_samples() -> None:
        samples.extend(_samples_in_turns(workload) or [_sample(workload, readings)])
        if _job.get("watches"):
            readings[:] = _watched(workload)

    amount = float(workload())
    if _job.get("trace"):
        workload()  # just once more: under a clock, sides would not make the same calls
        return
    events.emit("timing begins")
    _timing.append(unit)
    try:
        counters.without_counters(take_samples)
    finally:
        _timing.pop()
        events.emit("timing ends")
        _report_figures()
    if math.isfinite(amount) and all(0 < sample < math.inf for sample in samples):
        events.emit("throughput", name=unit, samples=samples, amount=amount, readings=readings)


def skip(reason: str) -> NoReturn:
    """End the run as `skipped`: with these parameters or this hardware it cannot tell."""
    events.emit("skip", name=str(reason))
    raise SystemExit(0)


def _report_figures() -> None:
    while _held_figures:
        name, unit = key = next(iter(_held_figures))
        events.emit("figure", name=name, detail=unit, samples=_held_figures.pop(key))


def _sample(workload: Callable[[], float], readings: list[memory.Reading]) -> float:
    """One turn will do where no speed is compared. Memory is read between turns, while no clock runs."""
    turns = []
    for _ in range(_TURNS_IN_A_SAMPLE if _job.get("is_timed", True) else 1):
        turns.append(_take_turn(workload))
        readings.append(memory.reading(sum(calls for _, _, calls in turns)))
    return _rate(turns)


def _watched(workload: Callable[[], float]) -> list[memory.Reading]:
    def call() -> float:
        amount = float(workload())
        _held_figures.clear()  # they would be a leak of our own
        return amount

    _report_figures()
    return memory.watch(call, **_job["watches"])


def _samples_in_turns(workload: Callable[[], float]) -> list[float]:
    """With the other sides, for as long as the harness says."""
    import socket

    samples: list[float] = []
    turns = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as harness:
        harness.settimeout(None)  # the script may have set a default
        if not _job.get("turns") or harness.connect_ex(_job["turns"]):
            return []
        while harness.recv(8):
            turns.append(_take_turn(workload))
            if len(turns) % _TURNS_IN_A_SAMPLE:
                harness.send(b"more")
            else:
                samples.append(_rate(turns[-_TURNS_IN_A_SAMPLE:]))
                harness.send(repr(samples[-1]).encode() if 0 < samples[-1] < math.inf else b"")
    return samples


def _take_turn(workload: Callable[[], float]) -> tuple[float, float, int]:
    """How much it did, in how many seconds and calls. Every call counts, so one that stalls does too."""
    amount, seconds, calls = 0.0, 0.0, 0
    _wait_for_device()
    started = time.perf_counter()
    while seconds < _TURN_SECONDS:
        amount += float(workload())
        calls += 1
        _wait_for_device()
        seconds = time.perf_counter() - started
    return amount, seconds, calls


def _rate(turns: list[tuple[float, float, int]]) -> float:
    return sum(amount for amount, _, _ in turns) / sum(seconds for _, seconds, _ in turns)


def _wait_for_device() -> None:
    torch = sys.modules.get("torch")
    if torch is not None and device == "cuda" and torch.cuda.is_initialized():
        for index in range(torch.cuda.device_count()):
            torch.cuda.synchronize(index)
