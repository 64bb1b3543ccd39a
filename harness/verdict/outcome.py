"""From what was observed of one run to its outcome."""

import re
import signal
from pathlib import Path

from msgspec import Struct

from harness.execution.events import Check
from harness.execution.job import Observation
from harness.scenario.schema import Config, Outcome, Signature
from harness.verdict.signature import matches
from harness.verdict.tracebacks import Error, parse_tracebacks

NOT_REPORTED = "not reported"

_OUT_OF_MEMORY = re.compile(
    r"^[\w.]*MemoryError\b|(CUDA|HIP)( error:)? out of memory|can't allocate memory|Cannot allocate memory"
    r"|std::bad_alloc|CUBLAS_STATUS_ALLOC_FAILED"
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
# The cause of these is in the output, where a child process printed it.
_CHILD_FAILED = re.compile(
    r"^[\w.]*(CalledProcessError|ChildFailedError|ProcessExitedException|EngineDeadError)\b|root cause above"
)


class Finding(Struct, frozen=True, kw_only=True):
    outcome: Outcome
    reproduced: bool = False
    error: Error | None = None
    checks: tuple[Check, ...] = ()

    @property
    def failed_checks(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.ok)


def judge_run(seen: Observation, config: Config, script: Path) -> Finding:
    checks = list(seen.events.checks.values())
    errors = _errors(seen)
    outcome: Outcome = "crash"
    error = errors[-1] if errors else None
    if seen.timed_out:
        outcome, error = "timeout", Error("Timeout", f"still running after {config.timeout:g} s")
    elif seen.disk_full or (seen.status and _DISK_FULL.search(seen.output[-20_000:])):
        # A report of a failed check may have been lost, so even a clean exit says nothing.
        return Finding(outcome="error", error=Error("SetupError", "No space left on device"))
    elif seen.status == 0 and seen.events.skip is not None:
        outcome, error = "skipped", Error("Skipped", seen.events.skip)
    elif seen.oom_killed and seen.status and re.search("SIGKILL|Killed|status 137", str(error)):
        outcome, error = "oom", Error("SIGKILL", "killed by the kernel for lack of memory")
    elif any(_OUT_OF_MEMORY.search(f"{each.type}: {each.message}") for each in errors):
        outcome = "oom"
    elif error and (assertion := _own_assertion(error, script)):
        outcome, error = "wrong", None
        checks.append(assertion)
    elif seen.status == 0 and seen.printed is None:
        missing = [name for name in config.checks if name not in seen.events.checks]
        outcome = "wrong" if missing or not all(check.ok for check in checks) else "pass"
    elif seen.status == 0:
        error = Error("Printed", seen.printed or "")

    signature = config.signature
    matching = [each for each in errors if signature and signature.is_exception and matches(signature, each)]
    reproduced = signature is not None and _reproduced(signature, seen, outcome, bool(matching), checks)
    if reproduced and matching:
        error = matching[-1]
    elif not reproduced and outcome == "crash" and error and _is_own_fault(error, script):
        outcome = "error"
    if seen.status == 0 and outcome == "wrong":
        # Added last: a check that never ran is not the reported failure of that check.
        checks += [
            Check(name, False, NOT_REPORTED) for name in config.checks if name not in seen.events.checks
        ]
    return Finding(outcome=outcome, reproduced=reproduced, error=error, checks=tuple(checks))


def _reproduced(
    signature: Signature, seen: Observation, outcome: Outcome, raised: bool, checks: list[Check]
) -> bool:
    return (
        (raised or not signature.is_exception)
        and (seen.printed is not None or not signature.printed)
        and (not signature.check or any(not each.ok and each.name == signature.check for each in checks))
        and signature.outcome in (None, outcome)
    )


def _errors(seen: Observation) -> list[Error]:
    """What ended the run. A traceback that was only logged on the way is not among them."""
    if seen.status == 0:
        return []
    if seen.status < 0 and not seen.events.traceback:
        name = signal.Signals(-seen.status).name if -seen.status < signal.SIGRTMIN else "Signal"
        return [Error(name, signal.strsignal(-seen.status) or "")]
    raised = parse_tracebacks(seen.events.traceback or "")
    if raised and not _CHILD_FAILED.search(f"{raised[-1].type}: {raised[-1].message}"):
        return raised
    printed = parse_tracebacks(seen.output)
    last_line = seen.output.strip().rpartition("\n")[2][-300:]
    causes = [each for each in printed if not _CHILD_FAILED.search(f"{each.type}: {each.message}")]
    return (
        causes[-3:] or raised or [Error("Exit", f"status {seen.status}{f': {last_line}' * bool(last_line)}")]
    )


def _own_assertion(error: Error, script: Path) -> Check | None:
    """A failed `assert` in the script, or in a testing library that it called, is a failed check."""
    frames = [frame for frame in error.frames if not re.search(r"/(testing|unittest)/", frame.file)]
    own = [frame for frame in error.frames if frame.file == str(script)]
    if error.type != "AssertionError" or not own or (frames and frames[-1] not in own):
        return None
    return Check(own[-1].code or f"line {own[-1].line}", False, error.message)


def _is_own_fault(error: Error, script: Path) -> bool:
    """The script could not start, or the environment lacks a module: that says nothing of the bug."""
    in_script = bool(error.frames) and error.frames[-1].file == str(script)
    own = ("SyntaxError", "IndentationError", "TabError", "NameError", "ImportError")
    return error.type == "ModuleNotFoundError" or (in_script and error.type in own)
