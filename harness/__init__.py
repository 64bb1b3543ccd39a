"""Rerun an ML bug report with one command, and tell a fix from a mask."""

from os import PathLike
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["load_results"]


def load_results(
    results: str | PathLike[str] = "results", rows: Literal["sides", "runs"] = "sides"
) -> "pd.DataFrame":
    """A row for each side of each comparison, or for each process. A damaged file gives a warning."""
    import warnings
    from pathlib import Path

    from harness.results.table import table

    damaged: list[str] = []
    frame = table(Path(results).expanduser(), rows, damaged)
    for problem in damaged:
        warnings.warn(problem, stacklevel=2)
    return frame
