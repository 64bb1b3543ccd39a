"""The Python calls. Each makes a request, and takes the path that the command line takes."""

import warnings
from collections.abc import Iterable
from datetime import date
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from harness.bisecting.search import search
from harness.launching import compare_all
from harness.model import Bisection, BisectRequest, CheckRequest, Comparison, RunRequest, Verdict
from harness.progress import showing
from harness.scenario.validation import typed
from harness.selection import select, select_one
from harness.session import Session
from harness.verdict.rules import exit_status

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["bisect", "check", "exit_status", "load_results", "run"]

T = TypeVar("T")
Word = str | PathLike[str]
Words = Word | Iterable[Word]


def run(
    bug: str,
    *,
    overrides: Words = (),
    fixes: Words = (),
    sides: Words = (),
    expect: Verdict | None = None,
    trace: bool = False,
    prove: bool = False,
    catalogs: Words = (),
    results: Word = "results",
    progress: bool = False,
) -> list[Comparison]:
    """Reproduce a bug of the catalog and judge its fixes, as `repro run` does. A sweep gives many."""
    request = _request(
        RunRequest,
        bugs=[bug],
        overrides=_listed(overrides),
        fixes=_listed(fixes),
        sides=_listed(sides),
        expect=expect,
        trace=trace,
        prove=prove,
        catalogs=_listed(catalogs),
    )
    return _compare(request, results, progress)


def check(
    script: Words,
    *,
    before: Words,
    after: Words = (),
    requirements: Words = (),
    overrides: Words = (),
    match: str | None = None,
    python: str | None = None,
    serve: str | None = None,
    hang: bool = False,
    leak: bool = False,
    slow: bool = False,
    high_memory: bool = False,
    keep: Words = (),
    compare: Words = (),
    control: Words = (),
    shrink: Words = (),
    expect: Verdict | None = None,
    trace: bool = False,
    prove: bool = False,
    results: Word = "results",
    progress: bool = False,
) -> list[Comparison]:
    """Run a script, or a command as a list of words, before and after a fix, as `repro check` does."""
    request = _request(
        CheckRequest,
        **_what_to_run(script),
        before=_listed(before),
        fixes=_listed(after),
        requirements=_listed(requirements),
        overrides=_listed(overrides),
        match=match,
        python=python,
        serve=serve,
        hang=hang,
        leak=leak,
        slow=slow,
        high_memory=high_memory,
        keep=_listed(keep),
        compare=_listed(compare),
        control=_listed(control),
        shrink=_listed(shrink),
        expect=expect,
        trace=trace,
        prove=prove,
    )
    return _compare(request, results, progress)


def bisect(
    script: Words,
    *,
    bad: Word | date,
    good: Word | date,
    package: str = "",
    repo: Word | None = None,
    slower: float | None = None,
    memory: float | None = None,
    differs: bool = False,
    new_failure: bool = False,
    as_latest: bool = False,
    requirements: Words = (),
    overrides: Words = (),
    match: str | None = None,
    python: str | None = None,
    serve: str | None = None,
    hang: bool = False,
    keep: Words = (),
    compare: Words = (),
    shrink: Words = (),
    catalogs: Words = (),
    results: Word = "results",
    progress: bool = False,
) -> Bisection:
    """Find the package, release or commit that brought a script's or a catalog's bug, or fixed it."""
    request = _request(
        BisectRequest,
        **_what_to_run(script),
        package=package,
        bad=bad,
        good=good,
        repo=repo,
        slower=slower,
        memory=memory,
        differs=differs,
        new_failure=new_failure,
        as_latest=as_latest,
        requirements=_listed(requirements),
        overrides=_listed(overrides),
        match=match,
        python=python,
        serve=serve,
        hang=hang,
        keep=_listed(keep),
        compare=_listed(compare),
        shrink=_listed(shrink),
        catalogs=_listed(catalogs),
    )
    with showing(progress):
        scenario = select_one(request)
        with Session.open(_folder(results)) as session:
            return search(scenario, session)


def load_results(results: Word = "results", rows: Literal["sides", "runs"] = "sides") -> "pd.DataFrame":
    """A row for each side of each comparison, or for each process. A damaged file gives a warning."""
    from harness.results.table import table  # pandas is slow to import

    damaged: list[str] = []
    frame = table(_folder(results), rows, damaged)
    for problem in damaged:
        warnings.warn(problem, stacklevel=2)
    return frame


def _compare(request: RunRequest | CheckRequest, results: Word, progress: bool) -> list[Comparison]:
    with showing(progress):
        selection = select(request)
        with Session.open(_folder(results)) as session:
            return list(compare_all(selection, session))


def _what_to_run(script: Words) -> dict[str, object]:
    return {"words": _listed(script)} if isinstance(script, list | tuple) else {"script": script}


def _folder(results: Word) -> Path:
    return Path(expanduser(results))  # noqa: PTH111 (pathlib's raises for an unknown user)


def _request(kind: type[T], **arguments: object) -> T:
    """A wrong type is refused by name."""
    return typed({name: _text(value) for name, value in arguments.items()}, kind)


def _listed(words: Words) -> list[object]:
    """One word stands for a list of one."""
    several = words if isinstance(words, Iterable) and not isinstance(words, str) else [words]
    return list(map(_text, several))


def _text(word: object) -> object:
    if isinstance(word, date):
        return f"{word:%Y-%m-%d}"
    return fspath(word) if isinstance(word, PathLike) else word
