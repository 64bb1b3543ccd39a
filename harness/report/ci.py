"""Results for CI systems: JUnit XML and a Markdown summary."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from harness.report import wording
from harness.results.records import Comparison
from harness.verdict.rules import Status


def junit(comparisons: Sequence[Comparison]) -> str:
    """A suite for each comparison, and a case for each side."""
    root = ElementTree.Element("testsuites")
    for comparison in comparisons:
        name = wording.name(comparison)
        suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(comparison.sides)))
        for side in comparison.sides:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=side.name)
            text = f"{side.verdict or side.outcome}: {wording.detail(side)}"
            if side.status != Status.AS_EXPECTED:
                tag = "failure" if side.status == Status.UNEXPECTED else "error"
                ElementTree.SubElement(case, "skipped" if side.outcome == "skipped" else tag, message=text)
            ElementTree.SubElement(
                case, "system-out"
            ).text = f"{text}\n{wording.printable(comparison.command)}"
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def markdown(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for comparison in comparisons:
        lines += [
            f"### {escape(wording.name(comparison))}: {escape(comparison.title)}",
            "",
            f"{escape(wording.where(comparison))}. Repeat with: {escape(comparison.command)}",
            "",
            "| side | outcome | verdict | detail |",
            "|---|---|---|---|",
        ]
        for side in comparison.sides:
            cells = (side.name, wording.outcome(side), side.verdict or "-", wording.detail(side))
            lines.append(f"| {' | '.join(map(escape, cells))} |")
        stand_ins = [f"Stand-in, {each.name}: {each.detail}" for each in comparison.stand_ins]
        lines += ["", *(f"- {escape(remark)}" for remark in (*stand_ins, *comparison.notes)), ""]
    return "\n".join(lines)


def escape(text: str) -> str:
    text = " ".join(wording.printable(text).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|#~$!@]", r"\\\g<0>", text)
