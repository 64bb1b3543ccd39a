"""Results for CI systems: JUnit XML and a Markdown summary."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from harness.files import replace_file, require_writable
from harness.model import Comparison, SideResult, Status
from harness.report import divergence, hunks, wording
from harness.text import printable


class Case(NamedTuple):
    name: str
    text: str
    problem: Literal["failure", "error", "skipped"] | None
    command: str = ""
    seconds: float = 0
    remarks: Sequence[str] = ()


def junit(comparisons: Sequence[Comparison]) -> str:
    """A suite for each comparison, and a case for each side."""
    return junit_of(
        (wording.name(comparison), [case_of(comparison, side) for side in comparison.sides.values()])
        for comparison in comparisons
    )


def mark_unfinished(junit_file: Path | None, markdown_file: Path | None, headline: str) -> None:
    """At the start, so that a run that dies does not leave the last one's all-clear behind."""
    unfinished = junit_of([("mlrepro", [Case("finishes", headline, "error")])])
    for path, text in ((junit_file, unfinished), (markdown_file, f"## {headline}\n")):
        if path:
            require_writable(path)
        if path and path.is_file():  # and not a pipe, such as /dev/stdout
            replace_file(path, text.encode())


def case_of(comparison: Comparison, side: SideResult) -> Case:
    case = Case(
        side.name,
        f"{side.verdict or side.outcome}: {wording.detail(side)}",
        None,
        comparison.command,
        side.seconds or 0,
        [
            *(f"trace {line}" for line in divergence.lines(side)),
            *(f"hunk {line}" for line in hunks.lines(side)),
        ],
    )
    if side.status == Status.AS_EXPECTED:
        return case
    if side.outcome == "skipped":
        return case._replace(problem="skipped")
    return case._replace(problem="failure" if side.status == Status.UNEXPECTED else "error")


def junit_of(suites: Iterable[tuple[str, Sequence[Case]]]) -> str:
    root = ElementTree.Element("testsuites")
    for name, cases in suites:
        suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(cases)))
        suite.set("time", f"{sum(case.seconds for case in cases):.3f}")
        for case in cases:
            element = ElementTree.SubElement(
                suite, "testcase", classname=name, name=case.name, time=f"{case.seconds:.3f}"
            )
            if case.problem:
                ElementTree.SubElement(element, case.problem, message=case.text)
            said = (case.text, *case.remarks, case.command)
            ElementTree.SubElement(element, "system-out").text = "\n".join(said)
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return printable(ElementTree.tostring(root, "unicode", xml_declaration=True)) + "\n"


def markdown(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for comparison in comparisons:
        lines += [
            f"### {escape(wording.name(comparison))}: {escape(comparison.title)}",
            "",
            *map(escape, wording.caveats(comparison)),
            f"{escape(wording.where(comparison))}. Repeat with: {escape(comparison.command)}",
            "",
            "| side | outcome | verdict | detail |",
            "|---|---|---|---|",
        ]
        for side in comparison.sides.values():
            cells = (side.name, wording.outcome(side), side.verdict or "-", wording.detail(side))
            lines.append(f"| {' | '.join(map(escape, cells))} |")
        stand_ins = [f"Stand-in, {each.name}: {each.detail}" for each in comparison.stand_ins]
        found = [
            f"{label} of {side.name}: {line}"
            for side in comparison.sides.values()
            for label, own in (("Trace", divergence.lines(side)), ("Hunk", hunks.lines(side)))
            for line in own
        ]
        lines += ["", *(f"- {escape(remark)}" for remark in (*found, *stand_ins, *comparison.notes)), ""]
    return "\n".join(lines)


def escape(text: str) -> str:
    text = " ".join(printable(text).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|#~$!@]", r"\\\g<0>", text)
