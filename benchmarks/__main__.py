"""`make bench`, or `make bench ARGS="start_up overhead"` for some."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import (
    answers,
    architectures,
    building,
    company,
    figures,
    history,
    noise,
    overhead,
    searches,
    sweeps,
)
from benchmarks.timing import Figure
from harness.errors import unknown
from harness.execution.machine import this_machine

_ALL: tuple[Callable[[Path], Iterator[Figure]], ...] = (
    *(overhead.start_up, overhead.overhead, overhead.observer, building.build, building.second_side),
    *(sweeps.sweep, sweeps.one_core, sweeps.growth, company.shared_gpu, company.side_by_side),
    *(answers.answers, answers.stalls, answers.wall_time, noise.noise, history.shifts, history.dashboard),
    *(architectures.architectures, architectures.generate_sweep, figures.phases, figures.served),
    searches.searches,
)
BENCHMARKS = {each.__name__: each for each in _ALL}


def main(names: list[str]) -> int:
    for name in set(names) - BENCHMARKS.keys():
        sys.exit(str(unknown("benchmark", name, BENCHMARKS)))
    print(f"{this_machine().cpu}, {this_machine().cores} cores")
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                mark = "" if figure.met else ", MISSED"
                print(f"{figure.what}: {figure.measured} (target {figure.target}{mark})", flush=True)
                missed |= not figure.met
    return int(missed)


sys.exit(main(sys.argv[1:]))
