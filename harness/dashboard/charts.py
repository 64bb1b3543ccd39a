"""The data of a series' charts, and the words that go with each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.dashboard.explaining import case_of
from harness.history.changes import Change, measured
from harness.history.quantities import QUANTITIES, THROUGHPUT
from harness.history.series import Night, Series
from harness.history.shifts import Shift
from harness.model import BEFORE
from harness.verdict.speed import CONFIDENCE, figure

_NIGHTS = 365

Lines = Mapping[str, Mapping[Night, Sequence[float]]]
"""By side and night: a value, and its low and high ends."""


@dataclass(frozen=True)
class Chart:
    title: str
    about: str
    data: dict[str, object]


def charts(series: Series, changes: Sequence[Change]) -> Iterator[Chart]:
    ratios: defaultdict[str, dict[Night, Sequence[float]]] = defaultdict(dict)
    timed_on = ""
    for quantity in QUANTITIES:
        alike: defaultdict[tuple[str, str], dict[str, dict[Night, Sequence[float]]]] = defaultdict(dict)
        for side, points in series.sides.items():
            for point in measured(points[-_NIGHTS:], quantity):
                level = point.levels[quantity]
                case = case_of(series, level.control)
                alike[level.unit, case].setdefault(side, {})[point.night] = (
                    level.value,
                    level.low,
                    level.high,
                )
                if quantity is THROUGHPUT and point.speed and point.speed.interval:
                    ratios[side][point.night], timed_on = (point.speed.ratio, *point.speed.interval), case
        shifts = [
            {"time": change.since.timestamp(), "label": f"{change.side} {change.what.size}"}
            for change in changes
            if isinstance(change.what, Shift) and change.what.of is quantity
        ]
        for (unit, case), lines in alike.items():
            about = f"On {case}. The band is each night's range. {_last_values(lines, unit)}"
            yield Chart(f"{quantity.title} in {unit}", about, _data(series, lines, shifts))
    if ratios:
        about = f"On {timed_on}. Below 1 is slower than {BEFORE}. The band is the {CONFIDENCE:.0%} interval."
        yield Chart(f"Speed relative to {BEFORE}", about, _data(series, ratios, []))


def _last_values(lines: Lines, unit: str) -> str:
    last = {side: list(known.values())[-1][0] for side, known in lines.items()}
    parts = []
    for side, value in last.items():
        change = value / last.get(BEFORE, value) - 1
        beside = f" ({abs(change):.0%} {'above' if change > 0 else 'below'} {BEFORE})"
        parts.append(f"{side} {figure(value)} {unit}{beside if abs(change) >= 0.05 else ''}")
    return f"Last measured: {', '.join(parts)}."


def _data(series: Series, lines: Lines, shifts: Sequence[Mapping[str, object]]) -> dict[str, object]:
    nights = series.nights[-_NIGHTS:]
    drawn = [
        {"name": side, "style": list(series.sides).index(side), "points": list(map(known.get, nights))}
        for side, known in lines.items()
    ]
    return {"times": [night.time.timestamp() for night in nights], "lines": drawn, "shifts": shifts}
