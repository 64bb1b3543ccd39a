"""Running a selection's comparisons side by side, here or on a cluster."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from multiprocessing.pool import AsyncResult, ThreadPool

from harness.errors import InputError
from harness.execution.placement import place
from harness.model import Comparison, Scenario
from harness.proving import compare_and_prove, patch_sides
from harness.running.runner import Neighbours
from harness.scenario.launcher import Local
from harness.selection import Selection
from harness.session import Session

_MOST_ON_A_GPU = 16


def compare_all(selection: Selection, session: Session) -> Iterator[Comparison]:
    """In the order of the selection, however they end."""
    if selection.first.request.prove:
        selection = replace(selection, scenarios=_with_a_patch(selection.scenarios))
    if isinstance(selection.launcher, Local):
        return _compare_here(selection, session, selection.launcher.jobs)
    try:
        from harness.cluster.client import compare_on_cluster
    except ModuleNotFoundError as error:
        raise InputError(
            "this launcher needs the cluster extra: pip install '.[cluster]' in a clone"
        ) from error
    return compare_on_cluster(selection.scenarios, session, selection.launcher)


def _with_a_patch(scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
    """All of them, once one is seen to have something to prove."""
    seen, others = [], iter(scenarios)
    for scenario in others:
        seen.append(scenario)
        if patch_sides(scenario):
            return chain(seen, others)
    raise InputError("--prove takes a patch apart, and no side is one; give a patch as --fix or --after")


def _compare_here(selection: Selection, session: Session, jobs: int | None) -> Iterator[Comparison]:
    cores, gpus = len(os.sched_getaffinity(0)), len(session.inventory.gpus)
    on_gpus = jobs or max(gpus, min(cores, _MOST_ON_A_GPU * gpus), 1)
    scenarios = iter(selection.scenarios)
    first = list(islice(scenarios, max(jobs or cores, 2)))
    neighbours = Neighbours(
        seats=math.ceil(on_gpus / max(gpus, 1)) if len(first) > 1 else 1,
        lanes=(jobs or cores) // max(len(first), 1) or 1,
    )
    pending: deque[AsyncResult[Comparison]] = deque()
    # Unlike an executor's, these pools' threads do not hold up the exit after Ctrl-C.
    with ThreadPool(on_gpus) as for_gpus, ThreadPool(cores) as for_cores:
        for scenario in chain(first, scenarios):
            pool = for_gpus if jobs or place(scenario.config, session.inventory).gpus else for_cores
            task = partial(compare_and_prove, scenario, session, neighbours=neighbours)
            pending.append(pool.apply_async(copy_context().run, (task,)))
            while pending and (pending[0].ready() or len(pending) > 8 * (on_gpus + cores)):
                yield pending.popleft().get()
        while pending:
            yield pending.popleft().get()
