"""Results as short tables."""

from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text

from harness.report import wording
from harness.report.console import show, table
from harness.results.records import Comparison, SideResult
from harness.scenario.schema import StandIn
from harness.verdict.rules import Status

_STATUSES: dict[int, Text] = {
    Status.AS_EXPECTED: Text("as expected", "green"),
    Status.UNEXPECTED: Text("UNEXPECTED", "bold red"),
    Status.BAD_INPUT: Text("BAD CONFIG", "bold red"),
    Status.COULD_NOT_TELL: Text("COULD NOT TELL", "bold yellow"),
}
_COLOURS = {
    "fixed": "green",
    "pass": "cyan",
    "masked": "magenta",
    "unaffected": "cyan",
    "inconclusive": "yellow",
}


def print_comparison(comparison: Comparison) -> None:
    title = wording.printable(comparison.title)
    show(
        Text.assemble((wording.name(comparison), "bold"), f"  {title}  ", (wording.where(comparison), "dim"))
    )
    rows = [
        (side.name, wording.outcome(side), verdict(side), wording.detail(side)) for side in comparison.sides
    ]
    show(table(("side", "outcome", "verdict", "detail"), rows), indent=2)
    remarks = [
        *(
            (side.name, side.about)
            for side in comparison.sides
            if side.about and f"--side {side.name}" not in comparison.command
        ),
        *(
            ("packages", f"{side.name}: {text}")
            for side in comparison.sides
            if (text := wording.package_changes(side.changed_packages, at_most=4))
        ),
        *stand_in_remarks(comparison.stand_ins),
        *(("note", note) for note in comparison.notes),
    ]
    print_remarks(remarks)


def stand_in_remarks(stand_ins: Iterable[StandIn]) -> list[tuple[str, str]]:
    return [("stand-in", f"{each.name}: {each.detail}") for each in stand_ins]


def print_remarks(remarks: Sequence[tuple[str, str]]) -> None:
    if remarks:
        show(table((), [(Text(kind, "dim"), wording.printable(text)) for kind, text in remarks]), indent=2)


def print_summary(comparisons: Sequence[Comparison], refused: Mapping[str, str]) -> None:
    rows: list[Sequence[str | Text]] = []
    for comparison in comparisons:
        before, *others = comparison.sides
        verdicts = Text(", ").join(Text.assemble(f"{side.name} ", verdict(side)) for side in others)
        start = "reproduced" if before.reproduced else before.outcome
        rows.append((comparison.bug, _STATUSES[comparison.status], start, verdicts))
    rows += [(bug, _STATUSES[Status.BAD_INPUT], "-", wording.printable(why)) for bug, why in refused.items()]
    show("")
    show(table(("bug", "result", "before", "verdicts"), rows))


def verdict(side: SideResult) -> Text:
    return coloured(side.verdict.upper()) if side.verdict else Text("-")


def coloured(word: str) -> Text:
    return Text(word, f"bold {_COLOURS.get(word.lower(), 'red')}")
