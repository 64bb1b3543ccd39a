"""History in the terminal."""

from collections.abc import Sequence

from rich.text import Text

from harness.history.changes import Change
from harness.history.series import Series
from harness.report import news, terminal, wording
from harness.report.console import show, table


def print_series(series: Series, changes: Sequence[Change]) -> None:
    nights = series.nights
    span = f"{len(nights)} night{'s' * (len(nights) != 1)}, the last on {nights[-1].time:%Y-%m-%d}"
    show(Text.assemble((wording.printable(series.bug), "bold"), f"  {span}  ", (news.where(series), "dim")))
    states = [
        Text.assemble(f"{wording.printable(side)} ", terminal.coloured(points[-1].state))
        for side, points in series.sides.items()
    ]
    show(Text(", ").join(states), indent=2)
    for change in sorted(changes, key=lambda change: change.since):
        _print_change(change, f"{change.since:%Y-%m-%d}")


def print_news(tonight: news.News) -> None:
    for title, changes in tonight.sections.items():
        show(Text(f"\n{title}", "bold"))
        for change in changes:
            _print_change(change, change.series.bug)
    show("")


def _print_change(change: Change, lead: str) -> None:
    line = wording.printable(f"{lead}  {change.side}: {change.headline}")
    show(Text.assemble(line, ("  NEEDS A PERSON" * change.is_open, "bold red")), indent=2)
    if remarks := news.remarks(change):
        show(table((), [(Text(label, "dim"), text) for label, text in remarks.items()]), indent=4)
