"""History on made-up nights: its error rates, and the dashboard of a long one."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.nights import write_night
from benchmarks.timing import Figure, seconds_and_peak_mib
from harness.history.shifts import LASTS, find_shifts

RECORDS = 100_000
_BUGS = 20
_STATES = {"before": "reproduced", "after": "fixed", "latest": "fixed"}


def noisy(draw: random.Random, nights: int, level: float = 100) -> list[float]:
    return [level * draw.gauss(1, 0.02) for _ in range(nights)]


def alarms(values: list[float]) -> int:
    """Every shift that some night would have shown, whether or not later nights bear it out."""
    return len({shift.start for end in range(len(values)) for shift in find_shifts(values[: end + 1])})


def shifts(scratch: Path) -> Iterator[Figure]:
    draw = random.Random(0)
    for history in (5, 10, 30):
        series = (noisy(draw, history) + noisy(draw, LASTS, 90) for _ in range(1000))
        starts = [[shift.start for shift in find_shifts(values) if shift.ratio < 1] for values in series]
        found = sum(map(bool, starts))
        what = f"a 10% step after {history} nights, found within {LASTS}"
        measured = f"{found} of 1,000, {starts.count([history])} of them dated to the night"
        yield Figure(what, measured, "95% from 10 nights on", found >= 950 or history < 10)
    false = sum(alarms(noisy(draw, 100)) for _ in range(1000))
    yield Figure("false alarms", f"{false} in 100,000 nights", "under 100", false < 100)


def dashboard(scratch: Path) -> Iterator[Figure]:
    draw, results = random.Random(0), scratch / "results"
    for night in range(RECORDS // _BUGS // (len(_STATES) + 1)):
        packages = {f"package-{number}": "1.0" for number in range(60)} | {"toy": f"1.{night // 14}"}
        for bug in range(_BUGS):
            (rate,) = noisy(draw, 1, 100 * 0.9 ** ((night + 10 * bug) // 200))
            states = _STATES | ({"latest": "not-fixed"} if draw.random() < 0.02 else {})
            write_night(results, night, states, rate=rate, packages=packages, bug=f"bug-{bug}")
    stored = sum(path.stat().st_size for path in results.glob("*/records.jsonl")) / 1e6
    taken, peak = seconds_and_peak_mib("report", "--results", results, "--out", scratch / "site")
    measured = f"{taken:.1f} s, {peak:.0f} MiB"
    what = f"the dashboard of {RECORDS:,} records ({stored:.0f} MB)"
    yield Figure(what, measured, "under 20 s and 1 GB", taken < 20 and peak < 950)
    first_page = ("index.html", "assets/style.css", "assets/page.js", "assets/filters.js")
    size = sum((scratch / "site" / name).stat().st_size for name in first_page) / 1e6
    yield Figure("its first page", f"{size:.2f} MB", "under 3 MB", size < 3)
