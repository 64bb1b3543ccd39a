"""A sweep as grids: where the bug lives, and what each side does there."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from harness.report import terminal, wording
from harness.report.console import show, table
from harness.results.records import Comparison

_MAX_COLUMNS = 10


@dataclass(frozen=True, slots=True)
class Cell:
    """All that a grid keeps of a comparison, so that a large sweep stays small."""

    bug: str
    values: dict[str, str]
    marks: dict[str, str]

    @classmethod
    def of(cls, comparison: Comparison) -> "Cell":
        before, *others = comparison.sides
        first = {before.name: "BUG" if before.reproduced else before.outcome}
        return cls(
            comparison.bug, comparison.cell, first | {side.name: side.verdict or "" for side in others}
        )


def print_grids(cells: Sequence[Cell]) -> None:
    for bug in dict.fromkeys(cell.bug for cell in cells):
        own = [cell for cell in cells if cell.bug == bug]
        *down, across = own[0].values
        columns = list(dict.fromkeys(cell.values[across] for cell in own))
        if len(columns) > _MAX_COLUMNS:
            down, across, columns = [*down, across], "", [""]
        rows: dict[tuple[str, ...], list[str | Text]] = {}
        for side in dict.fromkeys(name for cell in own for name in cell.marks):
            for cell in own:
                key = (side, *(wording.printable(cell.values[name]) for name in down))
                marks = rows.setdefault(key, ["-"] * len(columns))
                marks[columns.index(cell.values.get(across, ""))] = terminal.coloured(
                    cell.marks.get(side, "-")
                )
        headers = ("side", *down, *(f"{across}={value}" if across else "result" for value in columns))
        show(Text(f"{bug}  {len(own)} cells", "bold"))
        show(table(headers, [(*key, *marks) for key, marks in rows.items()]), indent=2)
