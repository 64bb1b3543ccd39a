"""What a client can hold any server to. Each returns what is wrong, or nothing.

Finding out what the server offers is done by checks too. So a side cannot pass by refusing a route or
an option that `before` took, or failed in.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import repro_probe as probe
from repro_workloads.checking import NotPromised, check_all
from repro_workloads.serving.answers import Answer
from repro_workloads.serving.client import ROUTES, Client
from repro_workloads.serving.reference import departure, load_reference

WHOLE = "every answer is whole"

_OPTIONS = {"stream_options": {"include_usage": True}, "ignore_eos": True}
_NOT_OFFERED = (401, 403, 404, 405, 501)
_REFUSED = (400, 422, *_NOT_OFFERED)
_COMPARED = 8
_MOST_ROUNDING = 0.5  # of a log-probability; bfloat16 holds a large logit to an eighth
_FIRST_WORDS = 3
_TOKENS_FOR_TWO_WORDS, _LONGEST_WORD = 16, 16
_READ, _READ_TOKENS = 4, 32


def choose_route(client: Client, routes: Sequence[str]) -> bool:
    """The first that the server does not refuse. Returns whether its answer was whole."""
    [prompt], answers = client.prompts(1), []

    def streams() -> str:
        answers.append(client.ask(prompt))
        return _unless_refused(answers[-1])

    for route in routes:
        client.route = route
        check_all({f"it answers at {ROUTES[route]}": streams})
        if answers[-1].status not in _REFUSED:
            break
    said = "; ".join(each.fault for each in answers)
    if all(each.status in _NOT_OFFERED for each in answers):
        probe.skip(f"{said}; if it needs them, give model=NAME or variables.OPENAI_API_KEY=KEY")
    is_refused = answers[-1].status in _REFUSED
    probe.check("it takes a request", not is_refused, said if is_refused else "")
    return not answers[-1].fault


def check_server(client: Client, reference: str) -> bool:
    """Returns whether all held."""
    checks = {f"it takes {name}": partial(_takes, name, value) for name, value in _OPTIONS.items()}
    scored: dict[str, Any] = {}
    checks["it takes logprobs"] = partial(_scores, scored)
    if client.concurrency > 1:
        checks["an answer alone equals the answer among others"] = partial(_alone_equals_among, scored)
    return check_all(checks, client) and _check_texts(client, reference)


def first_fault(answers: Sequence[Answer]) -> str:
    faults = [each.fault for each in answers if each.fault]
    return f"{len(faults)} of {len(answers)} are not; the first: {faults[0]}" if faults else ""


def _check_texts(client: Client, reference: str) -> bool:
    """Of answers under load: against the model if it can be had, or else for the plainest nonsense."""
    prompts = client.prompts(max(_READ, client.concurrency))
    answers = client.ask_all(prompts)
    if not probe.check(WHOLE, not first_fault(answers), first_fault(answers)):
        return False
    texts = {prompts[row]: answers[row].text for row in _spread(_READ, len(prompts))}
    faults: list[str] = []

    def follow_the_model() -> str:
        loaded = load_reference(reference, client.model)
        is_chat, tokens = client.route == "chat", min(client.new_tokens, _READ_TOKENS)
        faults.extend(departure(loaded, prompt, is_chat, text, tokens) for prompt, text in texts.items())
        found = [each for each in faults if each]
        # Where two tokens fit a text, the wrong one may have been followed.
        return f"{len(found)} of {_READ} do not: {found[0]}" if len(found) > 1 else ""

    def hold_words() -> str:
        # Random weights may well repeat one word, and `reference=none` is how to say that they are served.
        wants_several = client.new_tokens >= _TOKENS_FOR_TWO_WORDS and reference != "none"
        bare = [
            each
            for each in texts.values()
            if not any(map(str.isalnum, each)) or (wants_several and _is_one_word(each))
        ]
        return f"none does; the first is {bare[0][:60]!r}" if len(bare) == _READ else ""

    holds = check_all({"the answers follow the model": follow_the_model})
    return holds if faults else check_all({"the answers hold words": hold_words})


def _is_one_word(text: str) -> bool:
    """However often. A long one may be a sentence of a script that has no spaces."""
    return len(words := set(text.split())) == 1 and len(words.pop()) < _LONGEST_WORD


def _spread(how_many: int, among: int) -> list[int]:
    return [among * at // how_many for at in range(how_many)]


def _unless_refused(answer: Answer) -> str:
    if answer.status in _REFUSED:
        raise NotPromised(answer.fault)
    return answer.fault


def _takes(name: str, value: object, client: Client) -> str:
    fault = _unless_refused(client.ask(client.prompts(1)[0], **{name: value}))
    client.options[name] = value
    return fault


def _scores(options: dict[str, Any], client: Client) -> str:
    asked = {"logprobs": True, "top_logprobs": 1} if client.route == "chat" else {"logprobs": 1}
    answer = client.ask(client.prompts(1)[0], **asked)
    if not (_unless_refused(answer) or answer.logprobs):
        raise NotPromised("it sent none")
    options |= asked
    if not all(math.isfinite(logprob) for _, logprob in answer.logprobs):
        return f"some are not finite: {answer.logprobs}"
    return answer.fault


def _alone_equals_among(options: dict[str, Any], client: Client) -> str:
    """Among others first, or a prefix cache would spare them their prefill."""
    prompts = client.prompts(max(_COMPARED, client.concurrency))
    among = client.ask_all(prompts, **options)
    rows = _spread(_COMPARED, len(prompts))
    alone = [client.ask(prompts[row], **options) for row in rows]
    if fault := first_fault([*among, *alone]):
        return f"answers must be whole, and {fault}"
    pairs = [(one, among[row]) for row, one in zip(rows, alone)]
    if all(one.logprobs and other.logprobs for one, other in pairs):
        return next(filter(None, (_gap(*pair) for pair in pairs)), "")
    # A near-tie may give another word, but not so early in half of them.
    parted = [(one, other) for one, other in pairs if _start(one) != _start(other)]
    if 2 * len(parted) < len(pairs):
        return ""
    again = [client.ask(prompts[row]) for row in rows]
    if sum(_start(one) != _start(other) for one, other in zip(alone, again)) > 1:
        raise NotPromised("it does not repeat its answers even alone, at temperature 0")
    one, other = parted[0]
    return f"{len(parted)} of {len(pairs)} differ at once: {one.text[:60]!r} became {other.text[:60]!r}"


def _gap(alone: Answer, among: Answer) -> str:
    """Up to the first token in which they part, where a near-tie gives both the same log-probability."""
    for step, ((token, own), (other_token, other)) in enumerate(zip(alone.logprobs, among.logprobs)):
        if not abs(own - other) <= _MOST_ROUNDING:
            return f"new token {step} is {token!r} at {own:.2f} alone, and {other_token!r} at {other:.2f}"
        if token != other_token:
            return ""
    is_same = alone.text == among.text
    return "" if is_same else f"with the same tokens, {alone.text[:60]!r} became {among.text[:60]!r}"


def _start(answer: Answer) -> list[str]:
    return answer.text.split()[:_FIRST_WORDS]
