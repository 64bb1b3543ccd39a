"""A folder of the side's own programs, which comes first on a job's PATH."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.environment.build import Environment
from harness.execution.variables import IMPORTABLE

_NO_PIP = "pip cannot change a side: its packages are pinned. Give them with --before or --with."
# As after `PYTHONPATH=. python train.py`. The observer then brings the side's packages back.
_REJOIN = f'export PYTHONPATH={shlex.quote(str(IMPORTABLE))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
_NOT_ISOLATED = (
    'case "$1" in -[IE]*) echo "python $1 would run the packages of the host, not of the side;'
    ' leave it out, or leave out env=host." >&2; exit 127; esac\n'
)


def write_programs(environment: Environment, folder: Path, uses_shell: bool) -> None:
    """An overlay is shared between environments, so its programs may name another one's Python."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = _REJOIN if environment.hosts_programs else ""
    for name, line in dict(_programs(environment, uses_shell)).items():
        (folder / name).write_text(f"#!/bin/sh\n{start}{line}\n", "utf-8")
        (folder / name).chmod(0o755)


def _programs(environment: Environment, uses_shell: bool) -> Iterator[tuple[str, str]]:
    """Of two with one name, the later counts."""
    python = environment.python.path
    for path in environment.hosts_programs:
        if path.is_file() and _is_python(path):
            yield path.name, _exec(path)
    if uses_shell:  # the user's own pip would install into the user's own environment
        yield from ((name, f"echo '{_NO_PIP}' >&2; exit 127") for name in ("pip", "pip3"))
    for name in ("python", "python3"):
        if not python.with_name(name).exists() or not python.with_name(name).samefile(python):
            yield name, _exec(python)
    if environment.hosts_programs:
        guard = _NOT_ISOLATED if environment.overlays or environment.patched else ""
        for name in ("python", "python3", f"python{environment.python.minor_version}"):
            yield name, guard + _exec(python)
    for overlay in reversed(environment.overlays):
        for path in overlay.glob("bin/*"):
            if path.is_file():
                yield path.name, _exec(python, path) if _is_python(path) else _exec(path)


def _exec(*words: Path) -> str:
    return f'exec {shlex.join(map(str, words))} "$@"'


def _is_python(path: Path) -> bool:
    """For a long path, uv writes a header that both sh and Python can run."""
    with path.open("rb") as file:
        first, second = file.readline(4096), file.readline(4096)
    return first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'"))
