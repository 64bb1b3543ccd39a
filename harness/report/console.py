"""Standard output. Text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

# In a pipe or a CI log, a row stays on one line so that it can be searched for.
console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 4000)


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    grid = Table(box=None, show_header=bool(headers), header_style="dim", pad_edge=False)
    for row in rows:
        grid.add_row(*row)
    for index, column in enumerate(grid.columns):
        column.header = headers[index] if headers else ""
        column.overflow = "fold"
        column.no_wrap = index < len(grid.columns) - 1
    return grid


def show(renderable: Table | Text | str, indent: int = 0) -> None:
    """Print without the padding that would fill each line to the table's width."""
    options = console.options.update_width(console.width - indent)
    for segments in console.render_lines(renderable, options, pad=False):
        line = Text.assemble(" " * indent, *((each.text, each.style or "") for each in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
