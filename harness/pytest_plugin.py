"""`pytest --repro` runs each bug of the catalog as a test. Without that flag the harness is not imported."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.comparison import Workbench

_BENCH = pytest.StashKey["Workbench"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mlrepro")
    group.addoption("--repro", action="store_true", help="run the bugs of the mlrepro catalog as tests")
    group.addoption("--repro-catalog", action="append", default=[], metavar="DIR", help="add a catalog")
    group.addoption("--repro-set", action="append", default=[], metavar="KEY=VALUE", help="an override")
    group.addoption("--repro-results", default="results", metavar="DIR", help="where results are stored")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    report = yield
    if isinstance(collector, pytest.Session) and collector.config.getoption("repro"):
        report.result.append(CatalogTests.from_parent(collector, name="catalog", nodeid="catalog"))
    return report


def _catalogs(config: pytest.Config) -> list[Path]:
    listed = config.getoption("repro_catalog") or os.environ.get("REPRO_CATALOG", "").split(os.pathsep)
    return [Path(each) for each in listed if each]


class CatalogTests(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        from harness.errors import InputError
        from harness.scenario.catalog import Catalog

        try:
            bugs = sorted(Catalog.including(_catalogs(self.config)).group("bug"))
        except InputError as error:
            raise self.CollectError(str(error)) from error
        return (BugTest.from_parent(self, name=bug) for bug in bugs)


class BugTest(pytest.Item):
    def runtest(self) -> None:
        from harness.cli.selection import select
        from harness.comparison import compare_all
        from harness.errors import InputError, SetupError
        from harness.report import wording

        try:
            selected = select([self.name, *self.config.getoption("repro_set")], _catalogs(self.config))
            comparisons = list(compare_all(selected.scenarios, self._bench()))
        except (InputError, SetupError) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        sides = [side for comparison in comparisons for side in comparison.sides]
        if all(side.outcome == "skipped" for side in sides):
            pytest.skip(wording.failure(sides[0]))
        if any(comparison.status for comparison in comparisons):
            lines = [f"{side.name}: {side.verdict or side.outcome}: {wording.detail(side)}" for side in sides]
            pytest.fail("\n".join([*lines, f"logs and records: {self._bench().folder.path}"]), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"bug {self.name}"

    def _bench(self) -> "Workbench":
        from harness.comparison import Workbench
        from harness.results.folder import ResultsFolder

        if _BENCH not in self.config.stash:
            self.config.stash[_BENCH] = Workbench(ResultsFolder(Path(self.config.getoption("repro_results"))))
            self.config.add_cleanup(self.config.stash[_BENCH].close)
        return self.config.stash[_BENCH]
