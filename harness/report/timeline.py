"""History in the terminal."""

from collections.abc import Sequence

from rich.text import Text

from harness.history.changes import Change
from harness.history.news import News
from harness.history.series import Series
from harness.model import Search
from harness.report import terminal
from harness.report.changes import remarks, where
from harness.report.console import show, table
from harness.text import counted, printable


def print_series(series: Series, changes: Sequence[Change]) -> None:
    nights = series.nights
    span = f"{counted(len(nights), 'night')}, the last on {nights[-1].time:%Y-%m-%d}"
    show(Text.assemble((printable(series.bug), "bold"), f"  {span}  ", (where(series), "dim")))
    states = [
        Text.assemble(f"{printable(side)} ", terminal.coloured(points[-1].state))
        for side, points in series.sides.items()
    ]
    show(Text(", ").join(states), indent=2)
    for change in sorted(changes, key=lambda change: change.since):
        _print_change(change, f"{change.since:%Y-%m-%d}")


def print_search(search: Search) -> None:
    show(Text.assemble((printable(search.bug), "bold"), f"  a search on {search.time:%Y-%m-%d}"))
    rows = (("found", search.found.conclusion), ("to search again", search.command))
    show(table((), [(Text(label, "dim"), printable(text)) for label, text in rows]), indent=2)


def print_news(tonight: News) -> None:
    for title, changes in tonight.sections.items():
        show(Text(f"\n{title}", "bold"))
        for change in changes:
            _print_change(change, change.series.bug)
    show("")


def _print_change(change: Change, lead: str) -> None:
    line = printable(f"{lead}  {change.side}: {change.headline}")
    show(Text.assemble(line, ("  NEEDS A PERSON" if change.is_open else "", "bold red")), indent=2)
    if texts := remarks(change):
        show(table((), [(Text(label, "dim"), text) for label, text in texts.items()]), indent=4)
