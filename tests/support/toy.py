"""The package `toy`, whose `mean` crashes on an empty list in 1.0 and is fixed in 2.0, and its bug."""

import difflib
import textwrap
from pathlib import Path

BUGGY = "return sum(values) / len(values)"
RIGHT = "return sum(values) / len(values) if values else 0.0"
MASK = "return sum(values) / len(values) if values else -1.0"

SCRIPT = """
import repro_probe as probe
import toy

values = [2.0] * probe.params["count"]
mean = toy.mean(values)
probe.check("mean is right", mean == (2.0 if values else 0.0), f"got {mean}")
"""

CONFIG = {
    "title": "The mean of nothing",
    "params": {"count": 0, "dtype": "float32", "release": "1.0"},
    "allowed": {"count": {"min": 0}, "dtype": ["float32", "bfloat16"]},
    "signature": {
        "type": "ZeroDivisionError",
        "message": "by zero",
        "file": "toy/core.py",
        "function": "mean",
    },
    "checks": ["mean is right"],
    "control": {"count": 3},
    "environment": {"under_test": ["toy==1.0"]},
    "sides": {"after": {"patch": "fix.patch"}},
}


def source(body):
    return f'"""Statistics."""\n\n\ndef mean(values):\n{textwrap.indent(textwrap.dedent(body).strip(), "    ")}\n'


def files(body):
    return {"toy/__init__.py": "from toy.core import mean\n", "toy/core.py": source(body)}


def patch(body, old="a/toy/core.py", new="b/toy/core.py"):
    before, after = (source(each).splitlines(keepends=True) for each in (BUGGY, body))
    return "".join(difflib.unified_diff(before, after, old, new))


def publish(index):
    index.add("toy", "1.0", files(BUGGY), ["bolt"], uploaded="2024-01-01")
    index.add("toy", "2.0", files(RIGHT), ["bolt"], uploaded="2024-06-01")
    index.add("bolt", "1.0", {"bolt.py": ""}, uploaded="2023-01-01")
    index.add("bolt", "2.0", {"bolt.py": ""}, uploaded="2024-03-01")


# A build back end that lies in the project, so that building needs nothing from an index.
_BACKEND = """
import pathlib, sys
sys.path.append({tests!r})
from support.index import wheel

def build_wheel(folder, *_, **__):
    files = {{str(path): path.read_text() for path in pathlib.Path("toy").glob("*.py")}}
    name, data = wheel("toy", "1.1.dev0", files, ["bolt"])
    pathlib.Path("litter").touch()
    pathlib.Path(folder, name).write_bytes(data)
    return name
"""


def project(body):
    return {
        **files(body),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": _BACKEND.format(tests=str(Path(__file__).parents[1])),
    }
