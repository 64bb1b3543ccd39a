"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_RESULTS = Path("results")

Json = Annotated[bool, Option("--json", help="Print one JSON document on standard output.")]
Catalogs = Annotated[
    list[Path] | None,
    Option("--catalog", envvar="REPRO_CATALOG", metavar="DIR", help="Add the configs/ and repros/ in DIR."),
]
Results = Annotated[Path, Option("--results", metavar="DIR", help="Where results are stored.")]
Selection = Annotated[
    list[str] | None, Argument(metavar="BUG [KEY=VALUE]...", help="A bug, and overrides.", show_default=False)
]
All = Annotated[bool, Option("--all", help="Every bug in the catalog.")]
Sides = Annotated[
    list[str] | None, Option("--side", metavar="NAME", help="Only this side, beside `before`. Repeatable.")
]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, Option("--markdown", metavar="FILE", help="Write a Markdown summary.")]
