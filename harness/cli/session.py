"""Run the selected scenarios, and report on them in each form that was asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import progress
from harness.cli.selection import Selected
from harness.comparison import Workbench, compare_all
from harness.errors import InputError
from harness.report import ci, terminal
from harness.report.console import show
from harness.report.documents import show_json
from harness.report.grid import Cell, print_grids
from harness.results.folder import ResultsFolder
from harness.results.records import Comparison
from harness.scenario.launcher import Local
from harness.scenario.schema import StandIn
from harness.verdict.rules import Status, worst

_MAX_NOTES = 20


@dataclass(frozen=True)
class Outputs:
    results: Path
    as_json: bool = False
    junit: Path | None = None
    markdown: Path | None = None


class Session:
    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        forms = ((outputs.junit, ci.junit), (outputs.markdown, ci.markdown))
        self._files = [(path, form) for path, form in forms if path]
        for path, _ in self._files:
            require_writable(path)
        self.bench = Workbench(ResultsFolder(outputs.results))
        self.comparisons: list[Comparison] = []
        self._cells: list[Cell] = []
        self._stand_ins: dict[StandIn, None] = {}
        self._notes: dict[str, None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.bench.close()

    def run(self, selected: Selected) -> Status:
        status = Status.BAD_INPUT if selected.refused else Status.AS_EXPECTED
        timed = False
        for comparison in self.compare(selected):
            timed |= any(side.verdict in ("fixed", "unaffected") for side in comparison.sides)
            status = worst([status, Status(comparison.status)])
            if comparison.cell:
                self._cells.append(Cell.of(comparison))
            if not comparison.cell or self._outputs.as_json or self._files:
                self.comparisons.append(comparison)
            # Of a sweep, the grid tells all but what went wrong, the stand-ins and the notes.
            if not self._outputs.as_json and (not comparison.cell or comparison.status):
                terminal.print_comparison(comparison)
            self._stand_ins.update(dict.fromkeys(comparison.stand_ins))
            if len(self._notes) < _MAX_NOTES:
                self._notes.update(dict.fromkeys(comparison.notes))
        self._report(selected)
        if selected.gated and not timed:
            progress.say("repro: no side passed, so the limit on slowdown had nothing to judge")
            status = worst([status, Status.COULD_NOT_TELL])
        return status

    def compare(self, selected: Selected) -> Iterator[Comparison]:
        if isinstance(selected.launcher, Local):
            return compare_all(selected.scenarios, self.bench, selected.launcher.jobs)
        try:
            from harness.cluster.client import compare_on_cluster
        except ModuleNotFoundError as error:
            raise InputError(
                "this launcher needs the cluster extra: pip install '.[cluster]' in a clone"
            ) from error
        return compare_on_cluster(selected.scenarios, self.bench, selected.launcher)

    def _report(self, selected: Selected) -> None:
        folder = self.bench.folder.path
        if self._outputs.as_json:
            show_json({"comparisons": self.comparisons, "refused": selected.refused, "results": str(folder)})
        else:
            if self._cells:
                print_grids(self._cells)
                notes = [("note", note) for note in self._notes]
                terminal.print_remarks([*terminal.stand_in_remarks(self._stand_ins), *notes])
            elif len(self.comparisons) + len(selected.refused) > 1:
                terminal.print_summary(self.comparisons, selected.refused)
            show(f"logs and records: {self._outputs.results / folder.name}")
        for path, form in self._files:
            path.write_text(form(self.comparisons), encoding="utf-8")


def require_writable(path: Path) -> None:
    """Find out now, not after an hour of runs."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
