"""Failures that say nothing of a bug: the machine's, the environment's, and the script's own."""

import re

from harness.model import Error, Observation, Outcome, Raised
from harness.verdict.failures import Failure
from harness.verdict.signature import EXIT

_OUT_OF_MEMORY = re.compile(
    r"(?i)^[\w.]*MemoryError\b|out[ _]?of[ _]?(host |device |gpu )?memory"
    r"|(can't|cannot|unable to|failed to) allocate"
    r"|(not enough|insufficient|no available) (free |gpu |cuda )*memory|std::bad_alloc|(?-i:\bOOM\b)"
    r"|ALLOC(ATION)?_FAILED|ErrorMemoryAllocation"  # cuBLAS, cuDNN and the CUDA runtime
    r"|out of resource: \w+ memory"  # Triton
    r"|failed to (cuda ?)?(host )?[cm]?alloc"  # NCCL
    r"|(larger|more) than the (available KV cache|maximum number of tokens that can be stored)"  # vLLM
    r"|free memory on device .* is less than"
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_MISSING_MODULE = re.compile(
    r"No module named|cannot open shared object file"
    r"|^ImportError: .*(pip install|not installed|not found in your env)",
    re.S,
)
_NO_NETWORK = re.compile(
    r"failure in name resolution|Name or service not known|Network is unreachable|this scale runs offline"
    r"|couldn't connect to 'http|(?i:offline mode is enabled)|outgoing traffic has been disabled"
)
_USAGE = re.compile(
    r"(?im)^(status \d+( from .*)?: )?usage:|not used by the HfArgumentParser|^remaining_argv"
)
_USAGE_KINDS = {"UsageError", "FireExit", "ArgumentError", "FixtureLookupError"}
_ARGUMENT_PARSERS = ("/argparse.py", "/optparse.py")
_SLIPS = {"SyntaxError", "NameError", "ImportError", "FileNotFoundError"}
# No such program, one that was killed, or one whose reader closed the pipe.
_SHELL_STATUSES = re.compile(r"status (126|127|129|130|137|141|143)\b")
_PORT_IN_USE = re.compile(r"(?i)address already in use|EADDRINUSE")
_NO_SERVER = re.compile(r"Connection refused|All connection attempts failed|^status (3|6|7) from `curl")
_BAD_SHELL_CODE = re.compile(
    r"^status \d+.*: line \d+: (`|syntax error|.*(unbound variable|No such file or dir))"
    r"|^status 2\b.*: can't open file "
)


def is_disk_full(failure: Failure) -> bool:
    return any(_DISK_FULL.search(each.message) for each in failure.chain)


def mishap(failure: Failure, seen: Observation) -> Outcome | None:
    """`oom` or `error`, where the failure is not one that a bug could be known by."""
    # An assertion's own words are the user's, but `except: assert False` may hide any of these.
    chain = failure.chain[1:] if failure.check else failure.chain
    if any(_OUT_OF_MEMORY.search(f"{each.type}: {each.message}") for each in chain):
        return "oom"
    if any(_is_missing_module(each) or _NO_NETWORK.search(each.message) for each in chain):
        return "error"
    if failure.check:
        return None
    # Native code prints its last words, as it has no exception to put them in.
    if failure.error.type in ("SIGABRT", EXIT) and _OUT_OF_MEMORY.search(_last_words(seen)):
        return "oom"
    if failure.is_from_outside or _SHELL_STATUSES.match(failure.error.message):
        return "oom" if seen.oom_killed else "error"
    if any(_is_usage_error(each, seen) for each in failure.chain):
        return "error"
    if _is_trouble_with_set_up(failure, seen):
        return "error"
    frames, kinds = failure.error.frames, {failure.error.type, *failure.chain[0].kinds}
    if frames and seen.is_users(frames[-1]) and (kinds & _SLIPS or _lacks_an_argument(failure)):
        return "error"
    return None


def _is_trouble_with_set_up(failure: Failure, seen: Observation) -> bool:
    """With a port, a pipe, the user's shell code, or our stand-in for an engine's GPU."""
    error, messages = failure.error, [each.message for each in failure.chain]
    is_client = bool(seen.ready_at) and not failure.process.is_server
    is_piped = bool(failure.process.step and len(failure.process.step.pipeline) > 1)
    return (
        any(map(_PORT_IN_USE.search, messages))
        or (is_client and any(map(_NO_SERVER.search, messages)))
        or (is_piped and error.type in ("BrokenPipeError", "SIGPIPE"))
        or (bool(failure.process.step) and "Invalid cross-device link" in error.message)  # in an overlay
        or bool(_BAD_SHELL_CODE.match(error.message))
        or any(map(_is_raised_by_us, (error, *failure.chain)))
    )


def _is_raised_by_us(error: Error) -> bool:
    """By an engine's stand-in, a workload or the probe, directly or through torch."""
    files = [at.file for at in error.frames if "-packages/torch/" not in at.file]
    return bool(files and re.search(r"/repro_(engines/|workloads/|outputs\.py$)", files[-1]))


def _last_words(seen: Observation) -> str:
    return "\n".join(seen.output.strip().splitlines()[-3:])


def _is_missing_module(error: Raised) -> bool:
    return "ModuleNotFoundError" in error.kinds or bool(
        _MISSING_MODULE.search(f"{error.type}: {error.message}")
    )


def _is_usage_error(error: Raised, seen: Observation) -> bool:
    if _USAGE_KINDS & set(error.kinds) or _USAGE.search(error.message):
        return True
    if error.type != EXIT:
        return False
    is_from_parser = any(frame.file.endswith(_ARGUMENT_PARSERS) for frame in error.frames)
    return is_from_parser or bool(_USAGE.search(_last_words(seen)))


def _lacks_an_argument(failure: Failure) -> bool:
    return failure.error.type in ("IndexError", "ValueError") and "sys.argv" in failure.error.frames[-1].code
