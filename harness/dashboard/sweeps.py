"""A bug's last sweeps, each as a matrix whose cells lead to their runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from harness.history.series import Night, Series
from harness.report.grid import Cell, lay_out
from harness.results.reading import comparison_at

_SWEEPS = 3


@dataclass(frozen=True)
class Entry:
    mark: str
    night: Night
    series: Series


@dataclass(frozen=True)
class Sweep:
    time: datetime
    cells: int
    headers: Sequence[str]
    rows: dict[tuple[str, ...], list[Entry | None]]
    """By their labels, of which the first is the side."""


def sweeps(of_one_bug: Sequence[Series]) -> Iterator[Sweep]:
    """Newest first. A folder holds one invocation, and so one sweep of a bug."""
    folders: defaultdict[Path, list[tuple[Night, Series]]] = defaultdict(list)
    for series in of_one_bug:
        for night in (night for night in series.nights if night.swept):
            folders[night.location.file].append((night, series))
    for runs in sorted(folders.values(), key=lambda each: each[0][0].time, reverse=True)[:_SWEEPS]:
        yield _sweep(runs)


def _sweep(runs: Sequence[tuple[Night, Series]]) -> Sweep:
    entries: dict[str, Entry] = {}
    cells = []
    for night, series in runs:
        cell = Cell.of(comparison_at(night.location))
        keys = {side: f"{night.id} {side}" for side in cell.marks}
        entries |= {keys[side]: Entry(mark, night, series) for side, mark in cell.marks.items()}
        cells.append(replace(cell, marks=keys))
    # Cells end in any order. Zeros in front put whole numbers in order too.
    cells.sort(key=lambda cell: [each.zfill(20) if each.isdigit() else each for each in cell.values.values()])
    headers, rows = lay_out(cells)
    found = {labels: list(map(entries.get, keys)) for labels, keys in rows.items()}
    return Sweep(min(night.time for night, _ in runs), len(cells), headers, found)
