"""What a script reported through the probe."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import msgspec
from msgspec import Struct


class Check(Struct, frozen=True):
    name: str
    ok: bool
    detail: str = ""


class Throughput(Struct, frozen=True):
    unit: str
    samples: tuple[float, ...]

    @property
    def value(self) -> float:
        return median(self.samples)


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
    throughput: Throughput | None = None
    skip: str | None = None
    traceback: str | None = None


def read_events(path: Path) -> Events:
    events = Events()
    with path.open("rb") as file:
        for line in file:
            try:
                event = msgspec.json.decode(line, type=_Event)
            except msgspec.DecodeError:
                # It may have been a failed check, so it must not pass unseen.
                event = _Event("check", name="the script's reports can be read", detail=repr(line[:200]))
            if event.event == "check":
                if event.name not in events.checks or events.checks[event.name].ok:
                    events.checks[event.name] = Check(event.name, event.ok, event.detail)
            elif event.event == "throughput":
                events.throughput = Throughput(event.unit, event.samples)
            elif event.event == "skip":
                events.skip = event.reason
            elif event.event == "exception":
                events.traceback = event.traceback
    return events
