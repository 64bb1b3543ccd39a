"""From what was observed of one run to its outcome."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from harness.model import NOT_REPORTED, Check, Config, Error, Judgement, Observation, Signature
from harness.verdict.failures import KILLS, Failure, find_failures
from harness.verdict.hangs import is_stuck_in, stacks_at_timeout, stuck_places, timeout_error
from harness.verdict.mishaps import is_disk_full, mishap
from harness.verdict.progress import held_assertions, swallowed_checks
from harness.verdict.servers import remarks_on_server
from harness.verdict.shell import held_checks
from harness.verdict.signature import EXIT, matches, signature_of

_NEEDS_GPU = ("NeedsGpu", "NoKernel")


def judge_run(seen: Observation, config: Config, signature: Signature | None) -> Judgement:
    """By itself. `Judge` adds whether it got as far as `before`."""
    failures, tolerated = find_failures(seen)
    if seen.disk_full or any(map(is_disk_full, failures)):
        # A report of a failed check may have been lost, so even a clean exit says nothing.
        return Judgement.not_run("error", "No space left on device")
    if seen.stranger:
        return Judgement.not_run(
            "error",
            f"a program of {seen.stranger} ran in place of the side's own; add its package with --with",
        )
    checks = seen.checks or {check.name: check for check in (*held_assertions(seen), *held_checks(seen))}
    if checks:  # they say whether the server was right to catch an exception
        tolerated = [each for each in tolerated if not each.was_caught]
    checks = checks | {each.check.name: each.check for each in reversed(failures) if each.check}
    run = Judgement(outcome="pass", checks=tuple(checks.values()), stacks=stacks_at_timeout(seen))
    run = _ending(seen, failures, run, config.timeout)
    if config.workload and run.outcome == "error" and run.error and run.error.type.endswith(_NEEDS_GPU):
        return structs.replace(run, outcome="skipped")  # as is any other cell of a sweep that cannot run
    shows_hang = not config.hang or bool(stuck_places(seen))
    if (
        signature
        and not signature.ailment
        and shows_hang
        and (reproduced := _reproduced(signature, run, [*failures, *tolerated], seen))
    ):
        return reproduced
    if run.outcome in ("pass", "wrong") and not failures:
        expected = dict.fromkeys(
            (*config.checks, *(name for name in seen.begun if name not in seen.declined))
        )
        on_server = remarks_on_server(seen, client_tells_refusals=bool(config.workload))
        run = structs.replace(run, remarks=(*on_server, *_remarks_on_probe(seen)))
        missing = [Check(name, False, NOT_REPORTED) for name in expected if name not in checks]
        missing += [Check(f"writes {each}", False, NOT_REPORTED) for each in seen.not_written]
        return with_failed(run, [*(() if run.failed_checks else swallowed_checks(seen)), *missing])
    return run


def with_failed(run: Judgement, failed: Sequence[Check]) -> Judgement:
    checks = {check.name: check for check in (*run.checks, *failed, *run.failed_checks)}
    return structs.replace(run, outcome="wrong", checks=tuple(checks.values())) if failed else run


def _remarks_on_probe(seen: Observation) -> Iterator[str]:
    yield from (f'skipped "{name}": {reason}' for name, reason in seen.not_promised.items())
    if seen.outputs_left_out:
        yield f"its last {seen.outputs_left_out} outputs were not compared, as a run keeps 32 MB"


def signature_from(run: Judgement, seen: Observation, config: Config) -> Signature | None:
    """The way that `before` failed, if that can be a bug."""
    if config.hang:
        places = stuck_places(seen) if run.outcome == "timeout" else ()
        return Signature(hang=places) if places else None
    if run.outcome not in ("crash", "wrong"):
        return None
    # A check that failed came before any crash, but that of a server.
    has_server_failed = any(failure.process.is_server for failure in find_failures(seen)[0])
    for check in () if has_server_failed else run.failed_checks:
        if check.detail != NOT_REPORTED:
            return Signature(check=check.name)
    return signature_of(run.error) if run.error and run.error.type not in KILLS else None


def _ending(seen: Observation, failures: Sequence[Failure], run: Judgement, timeout: float) -> Judgement:
    for failure in failures:
        if not (failure.is_echo and not failures[0].is_echo) and (outcome := mishap(failure, seen)):
            error = failure.error
            if outcome == "oom" and failure.is_from_outside:
                error = structs.replace(error, message="killed by the kernel for lack of memory")
            return structs.replace(run, outcome=outcome, error=error)
    # A status or a lost peer after a failed check adds nothing to it. Nor does a skipped run's status.
    is_servers = any(failure.process.is_server for failure in failures)
    explained = (bool(run.failed_checks) or seen.skip is not None) and not is_servers
    crashes = [
        each for each in failures if not each.check and not (explained and _only_follows(each, failures))
    ]
    if crashes:
        return structs.replace(run, outcome="crash", error=crashes[0].error)
    if seen.timed_out_at is not None and not failures:
        return structs.replace(run, outcome="timeout", error=timeout_error(seen, timeout))
    if seen.skip is not None:
        return structs.replace(run, outcome="skipped", error=Error("Skipped", seen.skip))
    if seen.printed is not None:
        return structs.replace(run, outcome="crash", error=Error("Printed", seen.printed))
    return structs.replace(run, outcome="wrong" if run.failed_checks else "pass")


def _only_follows(failure: Failure, failures: Sequence[Failure]) -> bool:
    return failure.error.type == EXIT or (failure.is_echo and bool(failures[0].check))


def _reproduced(
    signature: Signature, run: Judgement, failures: Sequence[Failure], seen: Observation
) -> Judgement | None:
    raised = [
        Error(error.type, error.message[:4000], error.frames, failure.error.rank)
        for failure in failures
        for error in (failure.error, *failure.chain)
        if signature.is_exception and matches(signature, error)
    ]
    outcomes = (None, run.outcome, "timeout" if seen.timed_out_at is not None else None)
    if (
        (raised or not signature.is_exception)
        and (seen.printed is not None or not signature.printed)
        and (not signature.check or any(each.name == signature.check for each in run.failed_checks))
        and signature.outcome in outcomes
        and (not signature.hang or is_stuck_in(signature.hang, seen))
    ):
        is_crash = run.outcome in ("pass", "error") or (raised and seen.status == 0)
        outcome = "crash" if is_crash else run.outcome
        return structs.replace(
            run, outcome=outcome, reproduced=True, error=raised[0] if raised else run.error
        )
    return None
