"""From a request to search to its stored conclusion."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec import structs

from harness.bisecting.by_failure import ByFailure
from harness.bisecting.by_measure import ByMemory, BySpeed
from harness.bisecting.by_output import ByOutput
from harness.bisecting.commits import bisect_commits
from harness.bisecting.conclusion import concluded, without_culprit
from harness.bisecting.mixes import Mixes
from harness.bisecting.packages import bisect_packages
from harness.bisecting.releases import bisect_releases
from harness.bisecting.steps import Boundary, NoCulprit, OutOfTime, Walk
from harness.environment.mixing import Mixer
from harness.errors import InputError
from harness.execution.placement import place
from harness.model import Bisection, BisectRequest, Scenario, Search, Status, package_name
from harness.redaction import Secrets
from harness.scenario.ends import environment_at, names_environments, start_of
from harness.session import Session

_NO_LIMIT = 1e9
_FLAGS = {
    "slow": "give --slower",
    "high_memory": "give --memory",
    "leak": "give --memory to search by its peak",
}


def search(scenario: Scenario, session: Session, change: str | None = None) -> Bisection:
    request = cast(BisectRequest, scenario.request)
    walk = _walk(request, scenario, session)
    try:
        found = concluded(walk, request, _boundaries(walk, request))
    except NoCulprit as error:
        found = without_culprit(walk, request, str(error), error.status)
    except OutOfTime:
        found = without_culprit(
            walk, request, "time ran out before both ends were tried", Status.COULD_NOT_TELL
        )
    record = Search(
        bug=scenario.bug, time=datetime.now(UTC), command=request.command, change=change, found=found
    )
    record = msgspec.convert(
        Secrets.of(scenario).hide_in(msgspec.json.decode(msgspec.json.encode(record))), Search
    )
    session.folder.append(record)
    return record.found


def _walk(request: BisectRequest, scenario: Scenario, session: Session) -> Walk:
    def with_config(**keys: Any) -> Scenario:
        config = structs.replace(scenario.config, trace=False, max_slowdown=None, max_memory=None, **keys)
        return replace(scenario, config=config)

    if request.slower is not None:
        # The user asked for speed, so even a slow command is repeated until its wall time tells.
        seconds = scenario.config.timing_seconds if "timing_seconds" in scenario.overridden else _NO_LIMIT
        timed = with_config(signature=None, timing_seconds=seconds)
        return BySpeed(
            replace(timed, overridden=timed.overridden | {"timing_seconds"}), session, request.slower
        )
    if request.memory is not None:  # a fork has a lower peak, and not every release can be forked
        return ByMemory(with_config(signature=None, timing_seconds=0, fork=False), session, request.memory)
    if request.differs:
        return ByOutput(with_config(signature=None, timing_seconds=0), session)
    if not (ailment := scenario.config.ailment):
        return ByFailure(with_config(timing_seconds=0), session, request.new_failure)
    if request.new_failure:
        return ByFailure(with_config(signature=None, timing_seconds=0), session, True)
    raise InputError(f"{scenario.bug}: `signature.{ailment}` fails no run, so {_FLAGS[ailment]}")


def _boundaries(walk: Walk, request: BisectRequest) -> Sequence[Boundary]:
    scenario, session = walk.scenario, walk.session
    if not names_environments(request):
        start, package = start_of(scenario), request.package or _only_package(scenario)
        if request.repo:
            return bisect_commits(walk, start, package, Path(request.repo), request.good, request.bad)
        return bisect_releases(walk, start, package, request.good, request.bad)
    if scenario.config.host_python:
        raise InputError("an ENVFILE or a date stands for a whole environment, so it cannot go with env=host")
    good, bad = (environment_at(end, scenario, request) for end in (request.good, request.bad))
    device = place(scenario.config, session.inventory).device
    mixer = Mixer(scenario.config, good, bad, device, session.builder, session.cache)
    labels = _labels(request.good, request.bad)
    for label, notes in zip(labels, mixer.notes, strict=True):
        walk.notes |= {f"{label}: {note}": None for note in notes}
    return bisect_packages(walk, Mixes(mixer, *labels))


def _only_package(scenario: Scenario) -> str:
    names = list(map(package_name, scenario.config.environment.under_test))
    if len(names) != 1:
        raise InputError("give --package, to say whose releases or commits --good and --bad are")
    return names[0]


def _labels(good: str, bad: str) -> tuple[str, str]:
    return ("good", "bad") if Path(good).name == Path(bad).name else (Path(good).name, Path(bad).name)
