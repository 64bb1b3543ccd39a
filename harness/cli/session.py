"""Run the selected scenarios, and report on them in each form that was asked for."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness.cli.selection import Selected
from harness.comparison import Workbench, compare_all
from harness.errors import InputError
from harness.report import ci, terminal
from harness.report.console import show
from harness.report.documents import show_json
from harness.results.folder import ResultsFolder
from harness.verdict.rules import Status, worst


@dataclass(frozen=True)
class Outputs:
    results: Path
    as_json: bool = False
    junit: Path | None = None
    markdown: Path | None = None


def run_and_report(selected: Selected, outputs: Outputs) -> Status:
    files = [
        (path, form) for path, form in ((outputs.junit, ci.junit), (outputs.markdown, ci.markdown)) if path
    ]
    for path, _ in files:
        require_writable(path)
    folder = ResultsFolder(outputs.results)
    comparisons = []
    with closing(Workbench(folder)) as bench:
        for comparison in compare_all(selected.scenarios, bench):
            comparisons.append(comparison)
            if not outputs.as_json:
                terminal.print_comparison(comparison)
    if outputs.as_json:
        show_json({"comparisons": comparisons, "refused": selected.refused, "results": str(folder.path)})
    else:
        if len(comparisons) + len(selected.refused) > 1:
            terminal.print_summary(comparisons, selected.refused)
        show(f"logs and records: {outputs.results / folder.path.name}")
    for path, form in files:
        path.write_text(form(comparisons), encoding="utf-8")
    return Status.BAD_INPUT if selected.refused else worst(Status(each.status) for each in comparisons)


def require_writable(path: Path) -> None:
    """Find out now, not after an hour of runs."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
