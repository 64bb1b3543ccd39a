"""`repro shell`: a side's job, with the user's terminal and folder in place of its script."""

import ctypes
import os
import shlex
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from harness import progress
from harness.environment.build import Environment
from harness.environment.cache import Cache
from harness.errors import SetupError
from harness.execution.description import Job, describe
from harness.execution.driver import why_no_gpu
from harness.execution.gpus import discover
from harness.execution.leases import Busy
from harness.execution.placement import Devices, hold, place
from harness.execution.ports import hold_ports
from harness.execution.preloading import make_folders
from harness.execution.variables import withheld
from harness.model import Config, Side
from harness.redaction import Secrets
from harness.scenario.commands import shell_line
from harness.scenario.sides import project_folder
from harness.sharing.protection import guarded_process
from harness.sharing.subject import Subject
from harness.text import printable

# What a person at a terminal needs. None of them steers the stack.
_PERSONAL = (
    *("HOME", "TERM", "TERMINFO", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "TMUX", "DISPLAY"),
    *("SHELL", "EDITOR", "VISUAL", "PAGER", "SSH_AUTH_SOCK", "PYTHONBREAKPOINT"),
)
_SOURCE_FOLDERS = ("src", "python", "lib", ".")
_PR_SET_CHILD_SUBREAPER = 36


def open_shell(subject: Subject, side: Side, command: Sequence[str], cache: Cache) -> int:
    """Returns the status of the shell, or of `command`."""
    config, line = subject.configs[side.name], shell_line(command, Path.cwd()) if command else None
    if not (bash := shutil.which("bash")):
        raise SetupError("`repro shell` needs bash, and it is not on the PATH")
    with ExitStack() as held:
        job = subject.job(side, held.enter_context(_devices(config)))
        if job.devices.gpus and (why := why_no_gpu(job.environment, discover())):
            raise SetupError(why)
        ports = held.enter_context(hold_ports(config, job.scenario.code))
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="mlrepro-")))
        in_place = {} if side.patches else _modules_in_checkouts(job.environment)
        make_folders(scratch)
        # With no folders nothing is counted, so a debugger steps through the user's code as it is written.
        describe(job, scratch, folders=[], uses_shell=True, debugging={"in_place": in_place})
        variables = {
            **{name: os.environ[name] for name in _PERSONAL if name in os.environ},
            "XDG_CACHE_HOME": str(scratch / "state/home/.cache"),
            "PS1": rf"({side.name}) \w\$ ",
            **ports.variables,
        }
        patched = [job.environment.patched] if job.environment.patched else []
        variables = job.startup.variables_in(scratch, patched) | variables | config.variables
        for remark in _introduction(subject, side, job, in_place, is_brief=bool(command)):
            progress.say(printable(Secrets.of(job.scenario).hide(remark)))
        # The user's own start-up files may put another Python first.
        words = [bash, "--norc", *(["-c", line] if line else [])]
        held.enter_context(_as_parent_of_a_terminal_program())
        with guarded_process(words, variables, job.environment, cache) as process:
            try:
                status = process.wait()
            finally:
                _end_descendants()
    return status if status >= 0 else 128 - status


@contextmanager
def _devices(config: Config) -> Iterator[Devices]:
    """No core is held: a shell may stay open for hours, and nothing in it is timed."""
    inventory = discover()
    placement = place(config, inventory)
    if placement.skip:
        progress.say(f"a run would be skipped here: {placement.skip}")
    if placement.skip or not placement.gpus:
        yield Devices()
        return
    try:
        with hold(placement, inventory, config.timeout) as devices:
            yield devices
    except Busy as error:
        raise SetupError(f"GPUs: {error}") from error


def _modules_in_checkouts(environment: Environment) -> dict[str, Path]:
    """The folder that holds each."""
    projects = [project_folder(Path(each.revision.path)) for each in environment.resolved.checkouts]
    return {
        module: folder
        for folder in (project.resolve() / name for project in projects for name in _SOURCE_FOLDERS)
        for module in environment.modules_under_test
        if (folder / f"{module}.py").is_file() or (folder / module / "__init__.py").is_file()
    }


def _introduction(
    subject: Subject, side: Side, job: Job, in_place: dict[str, Path], is_brief: bool
) -> Iterator[str]:
    if subject.has_changed:
        yield "the script has changed since that run"
    if job.environment.resolved.checkouts and not in_place:
        why = "this side patches it" if side.patches else "its packages were not found in it"
        yield f"the checkout is installed as a copy, as {why}; edits to it have no effect here"
    if names := withheld(os.environ, dict(job.startup.variables), job.scenario.code):
        yield f"not set here, as in a run: your {', '.join(names)}"
    if is_brief:
        return
    yield f"{job.scenario.bug}, side {side.name}, on Python {job.environment.python.version}. `exit` leaves."
    yield from (f"{module} is imported from {folder / module}" for module, folder in in_place.items())
    for stand_in in job.config.stand_ins_on("cuda" if job.devices.gpus else "cpu"):
        yield f"stand-in, {stand_in.name}: {stand_in.detail}"
    yield "To run the bug:"
    if job.config.uses_shell and job.scenario.folder != Path.cwd():
        yield f"  cd {shlex.quote(str(job.scenario.folder))}"
    if job.config.serve:
        yield f"  {job.config.serve.strip().removesuffix('&').strip()} &"
        yield "and once the server is ready:"
    yield f"  {own_command(job.config, str(job.script))}"


def own_command(config: Config, script: str) -> str:
    """What a person would type."""
    if config.pytest:
        return shlex.join(["pytest", "-o", "addopts=", script + "".join(config.script.partition("::")[1:])])
    return config.command or shlex.join(["bash" if config.is_shell_file else "python", script])


@contextmanager
def _as_parent_of_a_terminal_program() -> Iterator[None]:
    """Ctrl-C is the program's to handle, and what it orphans comes to us."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    # A handler, because the program would inherit SIG_IGN.
    earlier = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _end_descendants() -> None:
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=1)
