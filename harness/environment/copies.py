"""Whether an installed package is what its version says, and is what an import finds."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import Distribution, PackagePath
from pathlib import Path

from harness.environment.interpreter import Interpreter
from harness.environment.requirements import top_level_modules
from harness.environment.tools import run_tool

# Only the interpreter knows its import hooks, such as those of an editable install. Nothing is imported.
_FIND = """
import sys
sys.path[:] = [*sys.argv[2:], *filter(None, sys.path)]
from importlib.util import find_spec
for spec in filter(None, map(find_spec, sys.argv[1].split())):
    print("found", next(iter(spec.submodule_search_locations or [spec.origin])))
"""


def why_not_the_release(package: Distribution, python: Interpreter) -> str | None:
    """People try a fix in a checkout or in site-packages, and the version stays as it was."""
    if _is_from_checkout(package):
        return "it comes from a checkout"
    if edited := edited_file(package):
        return f"its {edited} was changed"
    if other := found_instead(package, python):
        return f"an import finds {other}"
    return None


def edited_file(package: Distribution) -> PackagePath | None:
    return next(filter(_is_edited, package.files or ()), None)


def inodes_of(packages: Iterable[Distribution]) -> str:
    """A link to a host's file keeps an edit of it, even when the package has been installed again."""
    files = (Path(file.locate()) for each in packages for file in each.files or () if file.suffix == ".py")
    return " ".join(str(file.stat().st_ino) for file in files if file.exists())


def found_instead(package: Distribution, python: Interpreter, overlays: Sequence[Path] = ()) -> str | None:
    """What an import of one of its modules finds outside it."""
    found = run_tool(python.path, "-c", _FIND, " ".join(top_level_modules([package])), *overlays)
    places = re.findall(r"(?m)^found (/.*)", found)
    return next((each for each in places if Path(each).parent.resolve() != _site(package).resolve()), None)


def showing_through(overlay: Path, replaced: Iterable[Distribution]) -> list[str]:
    """The old modules that the overlay does not hide."""
    records = "".join(package.read_text("RECORD") or "" for package in replaced)
    packages = {path.parent for depth in ("*", "*/*") for path in overlay.glob(f"{depth}/__init__.py")}
    old = (overlay / path for path in re.findall(r"(?m)^(\w[^,]*\.(?:py|so|pth)),", records))
    return [
        str(path.relative_to(overlay))
        for path in old
        if packages.isdisjoint(path.parents) and not path.exists()
    ]


def _site(package: Distribution) -> Path:
    return Path(str(package.locate_file("")))


def _is_from_checkout(package: Distribution) -> bool:
    """Vendors and conda build from one too, but they label the version or the installer."""
    if package.read_text("RECORD") is None and not _site(package).name.endswith("-packages"):
        return True  # `setup.py develop`
    try:
        origin = json.loads(package.read_text("direct_url.json") or "{}")
    except ValueError:
        return False
    is_labelled = "+" in package.version or "conda" in (package.read_text("INSTALLER") or "")
    is_built = "dir_info" in origin or "vcs_info" in origin
    return bool(origin.get("dir_info", {}).get("editable")) or (is_built and not is_labelled)


def _is_edited(file: PackagePath) -> bool:
    """Libraries take seconds to read, and images strip them."""
    if file.suffix != ".py" or file.parts[0] == ".." or not file.hash or file.hash.mode != "sha256":
        return False
    try:
        checksum = hashlib.sha256(file.read_binary())
    except OSError:  # images drop tests
        return False
    return file.hash.value not in (
        base64.urlsafe_b64encode(checksum.digest()).decode().rstrip("="),
        checksum.hexdigest(),
    )
