"""Results as short tables."""

from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text

from harness.model import BEFORE, Bisection, Comparison, RunRequest, SideResult, StandIn, Status
from harness.report import divergence, hunks, wording
from harness.report.console import show, table
from harness.text import printable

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
    title = printable(comparison.title)
    show(
        Text.assemble((wording.name(comparison), "bold"), f"  {title}  ", (wording.where(comparison), "dim"))
    )
    for caveat in wording.caveats(comparison):
        show(Text(printable(caveat), "yellow"), indent=2)
    rows = [
        (side.name, wording.outcome(side), verdict(side), wording.detail(side))
        for side in comparison.sides.values()
    ]
    show(table(("side", "outcome", "verdict", "detail"), rows), indent=2)
    declared = comparison.request.sides if isinstance(comparison.request, RunRequest) else ()
    remarks, before = [], comparison.sides[BEFORE]
    for side in comparison.sides.values():
        if side.about and side.name not in declared:
            remarks.append((side.name, side.about))
        remarks += [("checkout", f"{side.name}: {revision}") for revision in side.checkouts]
        remarks += [("output", f"{side.name}: {line}") for line in wording.outputs(side)]
        if side is not before or len(comparison.sides) == 1:
            remarks += [("figure", f"{side.name}: {line}") for line in wording.figures(side, before)]
        remarks += [("trace", f"{side.name}: {line}") for line in divergence.lines(side)]
        remarks += [("hunk", f"{side.name}: {line}") for line in hunks.lines(side)]
        remarks += [("kept", f"{side.name}: {wording.listed(side.kept, 3)}")] if side.kept else []
        if side.changed_packages:
            remarks.append(("packages", f"{side.name}: {wording.package_changes(side.changed_packages, 4)}"))
    print_remarks(remarks, comparison.stand_ins, comparison.notes)


def print_remarks(
    others: Sequence[tuple[str, str]], stand_ins: Iterable[StandIn], notes: Iterable[str]
) -> None:
    remarks = [*others, *(("stand-in", f"{each.name}: {each.detail}") for each in stand_ins)]
    if remarks := remarks + [("note", note) for note in notes]:
        show(table((), [(Text(kind, "dim"), printable(text)) for kind, text in remarks]), indent=2)


def print_summary(comparisons: Sequence[Comparison], refused: Mapping[str, str]) -> None:
    rows: list[Sequence[str | Text]] = []
    for comparison in comparisons:
        before, *others = comparison.sides.values()
        verdicts = Text(", ").join(Text.assemble(f"{side.name} ", verdict(side)) for side in others)
        start = "reproduced" if before.reproduced else before.outcome
        rows.append((comparison.bug, _STATUSES[comparison.status], start, verdicts))
    rows += [(bug, _STATUSES[Status.BAD_INPUT], "-", printable(why)) for bug, why in refused.items()]
    show("")
    show(table(("bug", "result", "before", "verdicts"), rows))


def print_bisection(found: Bisection) -> None:
    rows, said = [], set[str]()
    for step in found.steps:
        is_repeated = step.outcome != "pass" and step.detail in said
        rows.append(
            (
                step.version,
                str(step.tries),
                step.outcome,
                step.state,
                "as above" if is_repeated else step.detail,
            )
        )
        said.add(step.detail)
    show(table(("tried", "times", "outcome", "state", "detail"), rows))
    print_remarks([], [], found.notes)
    show(found.conclusion)


def verdict(side: SideResult) -> Text:
    return coloured(side.verdict.upper()) if side.verdict else Text("-")


def coloured(word: str) -> Text:
    return Text(word, f"bold {_COLOURS.get(word.lower(), 'red')}")
