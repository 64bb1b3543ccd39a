"""What a script reported through the probe."""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from harness.errors import SetupError


class Check(Struct, frozen=True):
    name: str
    ok: bool
    detail: str = ""


class Throughput(Struct, frozen=True):
    unit: str
    samples: Annotated[tuple[float, ...], Meta(min_length=1)]

    @property
    def value(self) -> float:
        """The best sample, as in `timeit`: other work on the machine only ever slows a call down."""
        return max(self.samples)


class _Event(Struct):
    event: str
    name: str = ""
    ok: bool = False
    detail: str = ""
    unit: str = ""
    samples: tuple[float, ...] = ()
    reason: str = ""
    traceback: str = ""


@dataclass
class Events:
    checks: dict[str, Check] = field(default_factory=dict)
    expected: list[str] = field(default_factory=list)
    """Checks that were begun, whether or not they were then reported."""
    declined: list[str] = field(default_factory=list)
    """Tests that pytest skipped."""
    throughput: Throughput | None = None
    skip: str | None = None
    traceback: str | None = None
    thread_tracebacks: deque[str] = field(default_factory=lambda: deque(maxlen=20))


def read_events(path: Path) -> Events:
    events = Events()
    with path.open("rb") as file:
        for line in file:
            try:
                event = msgspec.json.decode(line, type=_Event)
            except msgspec.DecodeError as error:
                # It may have been a failed check, so it must not pass unseen.
                raise SetupError("a report from the script was cut short; is the disk full?") from error
            if event.event == "check":
                if event.name not in events.checks or events.checks[event.name].ok:
                    events.checks[event.name] = Check(event.name, event.ok, event.detail)
            elif event.event == "throughput":
                if events.throughput:
                    raise SetupError("probe.measure was called twice, and a run has one throughput")
                events.throughput = Throughput(event.unit, event.samples)
            elif event.event == "held":
                events.checks[event.name] = Check(event.name, True)
            elif event.event == "expect":
                events.expected.append(event.name)
            elif event.event == "decline":
                events.declined.append(event.name)
            elif event.event == "skip":
                events.skip = event.reason
            elif event.event == "exception":
                events.traceback = event.traceback
            elif event.event == "thread-exception":
                events.thread_tracebacks.append(event.traceback)
    return events
