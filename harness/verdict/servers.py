"""What a server's answers show. A client such as curl exits 0 whatever they are."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from harness.model import Answer, Check, Observation, Process

_REDIRECTS = (301, 302, 307, 308)
_NEVER_HANDLED = (*_REDIRECTS, 404, 405)


def is_warming_up(time: float, seen: Observation) -> bool:
    """Until a server is ready, its health check is meant to fail."""
    return time < seen.ready_at < math.inf


def failed_answers(process: Process, seen: Observation) -> Iterator[Answer]:
    """A 5xx is excused only if it is no 500, no exception led to it, and the request worked later."""
    last_good = {answer.path: answer.time for answer in _answers(seen) if answer.status < 500}
    previous = 0.0
    for answer in process.answers:
        if answer.status >= 500 and not is_warming_up(answer.time, seen):
            has_cause = any(previous < each.time <= answer.time for each in process.incidents)
            is_mended = last_good.get(answer.path, 0) > answer.time
            if _is_health_check(answer):
                is_excused = is_mended or not (has_cause or answer.status == 500)
            else:
                is_excused = is_mended and not has_cause and answer.status != 500
            if not is_excused:
                yield answer
        previous = answer.time


def requests_not_handled(before: Observation, side: Observation) -> Iterator[Check]:
    """A release that has dropped or moved the route has not run the code that failed."""
    for path, status in _not_handled(side).items():
        if path not in _not_handled(before):
            yield Check(f"the server handles {path}", False, f"it answered {status}")
    # Another request to the same route may have worked all along.
    for path in dict.fromkeys(each.path for each in _answers(before) if each.status == 500):
        old, new = ([each for each in _asked(seen) if each.path == path] for seen in (before, side))
        turned_away = [each for each in new if not _is_handled(each)]
        if turned_away and sum(map(_is_handled, new)) <= sum(map(_is_handled, old)):
            yield Check(f"the server handles {path}", False, f"it answered {turned_away[0].status}")


def remarks_on_server(seen: Observation, client_tells_refusals: bool) -> Iterator[str]:
    refused = (each for each in _answers(seen) if 400 <= each.status < 500 and not _is_health_check(each))
    if not client_tells_refusals and (answer := next(refused, None)):
        yield f"the server answered {answer.status} to {answer.path}; if that is wrong, use `curl --fail`"
    servers = (process for process in seen.processes if process.is_server)
    caught = (each for process in servers for each in process.incidents if each.where == "caught")
    if incident := next(
        (each for each in caught if seen.ready_at < each.time < seen.server_stopped_at), None
    ):
        yield f"the server caught {str(incident.chain[0])[:200]}, and went on"


def _answers(seen: Observation) -> list[Answer]:
    answers = (answer for process in seen.processes if process.is_server for answer in process.answers)
    return sorted(answers, key=lambda answer: answer.time)


def _asked(seen: Observation) -> list[Answer]:
    """The answers to the client, without a redirect that it followed."""
    answers = [each for each in _answers(seen) if not is_warming_up(each.time, seen)]
    return [
        answer
        for answer, following in zip_longest(answers, answers[1:])
        if not (answer.status in _REDIRECTS and following and _may_lead_to(answer.path, following.path))
    ]


def _may_lead_to(path: str, other: str) -> bool:
    return path != other and other.rstrip("/").endswith(path.rstrip("/"))


def _is_handled(answer: Answer) -> bool:
    return answer.status < 500 and answer.status not in _NEVER_HANDLED


def _not_handled(seen: Observation) -> dict[str, int]:
    last = {answer.path: answer.status for answer in _asked(seen) if not _is_health_check(answer)}
    return {path: status for path, status in last.items() if status in _NEVER_HANDLED}


def _is_health_check(answer: Answer) -> bool:
    return answer.path.startswith("/health")
