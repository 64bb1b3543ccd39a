"""Gathering the calls of torch modules that the processes of a traced job reported."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import structs

from harness.model import Call, Process, Trace

CALLS = "processes/calls.jsonl"
MAX_TRACE_BYTES = 64 << 20
_PIDS = 1 << 22
_DECODER = msgspec.json.Decoder(Call)


def read_trace(scratch: Path, processes: Sequence[Process]) -> Trace:
    path = scratch / CALLS
    if not (path.exists() and processes):
        return Trace()
    ranks = {process.pid: process.rank for process in processes}
    calls: dict[tuple[int, int], Call] = {}
    with path.open("rb") as file:
        for line in file:
            with suppress(msgspec.DecodeError):  # its process was killed as it wrote
                call = _DECODER.decode(line)
                calls[call.id] = structs.replace(call, rank=ranks.get(call.pid))
    # Ids are given out in the order in which a parent starts its children, whichever is then quicker.
    ordered = sorted(calls.values(), key=lambda call: ((call.pid - processes[0].pid) % _PIDS, call.time))
    return Trace(tuple(ordered), path.stat().st_size >= MAX_TRACE_BYTES)
