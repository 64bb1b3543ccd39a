"""`make bench`, or `make bench ARGS="start_up overhead"` for some."""

import sys
import tempfile
from pathlib import Path

from benchmarks import overhead
from harness.errors import unknown
from harness.results.records import this_host

BENCHMARKS = {each.__name__: each for each in (overhead.start_up, overhead.overhead, overhead.second_side)}


def main(names: list[str]) -> int:
    for name in set(names) - BENCHMARKS.keys():
        sys.exit(str(unknown("benchmark", name, BENCHMARKS)))
    print(f"{this_host().cpu}, {this_host().cores} cores")
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                mark = "" if figure.met else ", MISSED"
                print(f"{figure.what}: {figure.measured} (target {figure.target}{mark})", flush=True)
                missed |= not figure.met
    return int(missed)


sys.exit(main(sys.argv[1:]))
