"""Running uv, git and other set-up programs."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

import tomli_w
from uv import find_uv_bin

from harness.environment.uv_settings import applied_settings
from harness.errors import SetupError
from harness.text import decode, exact_bytes, exact_text

# Now, and not in threads: one that asks sysconfig while another fills it gets None.
_UV = find_uv_bin()
# So that no download outlives a `kill -9`. Not a preexec_fn, in which Ctrl-C gives a traceback or is lost.
_DYING_WITH_THE_HARNESS = """
import ctypes, os, sys
PR_SET_PDEATHSIG, SIGKILL = 1, 9
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, SIGKILL)
os.execv(sys.argv[1], sys.argv[1:])
"""
# git sets these for a hook. They would aim every command at the hook's repository.
_NAMING_A_REPOSITORY = {
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
}

Finished = subprocess.CompletedProcess[bytes]


def uv(*arguments: str | Path, stdin: str = "") -> str:
    # It would hide why a build failed, and which Python was found.
    quiet = () if arguments[0] in ("build", "python") else ("--quiet",)
    return output_of(try_uv(*quiet, *arguments, stdin=stdin))


def try_uv(*arguments: str | Path, stdin: str = "") -> Finished:
    settings = applied_settings()
    others = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    # It may hold credentials, so it has no name that could outlast the harness.
    with tempfile.TemporaryFile() as config:
        tomli_w.dump(settings.config, config)
        config.flush()
        options = ("--color=never", "--no-progress", f"--config-file=/dev/fd/{config.fileno()}")
        command = (sys.executable, "-IS", "-c", _DYING_WITH_THE_HARNESS, _UV, *options, *arguments)
        done = _run(command, stdin, others | settings.variables, files=(config.fileno(),))
    return Finished(["uv"], done.returncode, done.stdout, done.stderr)


def git(folder: Path, *arguments: str | Path, stdin: str = "", tolerate: int = 0) -> str:
    return run_tool("git", "--no-optional-locks", "-C", folder, *arguments, stdin=stdin, tolerate=tolerate)


def run_tool(*command: str | Path, stdin: str = "", tolerate: int = 0) -> str:
    return output_of(_run(command, stdin, os.environ), tolerate)


def output_of(done: Finished, tolerate: int = 0) -> str:
    if done.returncode not in (0, tolerate):
        said = re.sub(r"Traceback \(most recent call last\):\n( .*\n)*", "", decode(done.stderr))
        said = re.sub(r"(?m)^warning: .*\n(?=(?:warning: .*\n)*error: )", "", said)
        cause = " ".join(said.split()).removeprefix("error: ") or f"exit status {done.returncode}"
        shown = cause if len(cause) < 1500 else f"{cause[:700]} … {cause[-700:]}"
        raise SetupError(f"{Path(done.args[0]).name}: {shown}")
    return exact_text(done.stdout)


def _run(
    command: Sequence[str | Path], stdin: str, variables: Mapping[str, str], files: Sequence[int] = ()
) -> Finished:
    try:
        done = subprocess.run(
            command,
            input=exact_bytes(stdin),
            capture_output=True,
            env={name: value for name, value in variables.items() if name not in _NAMING_A_REPOSITORY},
            pass_fds=files,
        )
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from error
    # Ctrl-C reaches the program too, and a thread would record that as a failed build.
    was_starting = done.returncode and done.stderr.endswith(b"\nKeyboardInterrupt\n")
    if -done.returncode in (signal.SIGINT, signal.SIGTERM) or was_starting:
        raise CancelledError
    return done
