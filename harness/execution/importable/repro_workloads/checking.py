"""Running a workload's checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import repro_probe as probe
from repro_observer import events


class NotPromised(Exception):
    """By this architecture or backend, or with these keys."""


def check_all(checks: Mapping[str, Callable[..., str]], *subject: object) -> bool:
    """Each returns what is wrong with the subject, or nothing. Returns whether none found a fault."""
    holds = True
    for name, find_fault in checks.items():
        events.emit("expect", name=name)  # if `before` crashes in it, no side may skip it
        try:
            fault = find_fault(*subject)
        except NotPromised as reason:
            probe.skip_check(name, str(reason))
        else:
            holds &= probe.check(name, not fault, fault)
    return holds
