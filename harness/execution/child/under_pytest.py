"""Runs a pytest file or node id as the script. Each test is a check, unless it crashes."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

import repro_probe as probe


class Reporter:
    def __init__(self, note: Callable[..., None]) -> None:
        self.note = note
        self.judged = self.crashed = False
        self.unfinished: set[str] = set()

    def pytest_collection_finish(self, session: Any) -> None:
        self.unfinished = {item.nodeid for item in session.items}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report, name = (yield).get_result(), item.nodeid.partition("::")[2]
        if report.skipped:
            self.note("decline", name=name)
        if call.when == "teardown":
            self.unfinished.discard(item.nodeid)
        if report.skipped or (report.passed and call.when != "call"):
            return
        self.judged = True
        error = call.excinfo and call.excinfo.value
        if not error or is_failed_check(error):
            probe.check(name, report.passed, str(error or ""))
        else:
            # Named, so that a side cannot pass by skipping this test.
            self.note("expect", name=name)
            self.crash(error)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if report.when == "collect":
            error = call.excinfo.value
            self.crash(error.__cause__ or error.__context__ or error)

    def crash(self, error: BaseException) -> None:
        if not self.crashed:
            self.crashed = True
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            self.note("exception", traceback="".join(lines))


def is_failed_check(error: BaseException) -> bool:
    """An assertion in upstream's own code is a crash."""
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    innermost = [file for file in files if not {"testing", "unittest", "_pytest"} & set(file.parts)][-1]
    return (
        isinstance(error, (AssertionError, pytest.fail.Exception)) and "site-packages" not in innermost.parts
    )


def run(node_id: str, note: Callable[..., None]) -> int:
    reporter = Reporter(note)
    # A project's own addopts often name plugins that this environment lacks.
    status = int(
        pytest.main(
            [node_id, "--tb=native", "--runxfail", "-s", "-p", "no:cacheprovider", "-o", "addopts="],
            [reporter],
        )
    )
    if reporter.crashed:
        return 1
    if (
        reporter.unfinished
        or not reporter.judged
        or status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    ):
        probe.skip(f"pytest ran {'into trouble' if reporter.judged else 'no test'}; see the log")
    return 0
