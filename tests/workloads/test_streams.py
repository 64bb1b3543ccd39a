"""What is read from a streamed answer, with the time of each line given."""

import json
from importlib import import_module

import pytest

from harness.execution.variables import IMPORTABLE

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(IMPORTABLE)
    answer_of = import_module("repro_workloads.serving.answers").answer_of
    Latencies = import_module("repro_workloads.serving.latency").Latencies


def latencies(answers, unit):
    found = Latencies(unit)
    found.add(answers)
    return found.seconds()


DONE = b"data: [DONE]\n"


def chunk(text=None, finish_reason=None, **delta):
    return {"choices": [{"delta": {"content": text, **delta}, "finish_reason": finish_reason}]}


def usage(tokens):
    return {"choices": [], "usage": {"completion_tokens": tokens}}


def answer(*events, asked=6):
    lines = (
        (at, each if isinstance(each, bytes) else f"data: {json.dumps(each)}\n".encode())
        for at, each in events
    )
    return answer_of(asked, lines)


@pytest.mark.parametrize(
    "events",
    [
        [
            (0, chunk("", role="assistant")),
            (1, b": ping\n"),
            *((5 + 2 * at, chunk(" a")) for at in range(6)),
            (99, DONE),
        ],
        [(5, chunk(" a b c")), (11, chunk(" d e f", "length"))],
        [(5, chunk(" a")), (15, chunk(" b c d e f", "length"))],
        [(5, chunk(" a b")), (9, chunk(" c d", "stop")), (99, usage(4)), (99, DONE)],
        [(5, chunk(" a")), (7, chunk(" b")), (9, chunk("")), (11, chunk("", "stop")), (11, usage(4))],
        [(5, chunk(reasoning_content=" a")), (7, chunk(" b", "stop")), (7, usage(2))],
        [(5, {"choices": [{"text": " a"}]}), (7, {"choices": [{"text": " b"}]}), (7, usage(2)), (9, DONE)],
    ],
    ids=["role-first", "in-threes", "first-alone", "usage", "no-text", "reasoning", "completions"],
)
def test_the_pace_does_not_depend_on_how_tokens_are_sent(events):
    read = answer(*events)
    assert (read.fault, list(latencies([read, read], "token").values())) == ("", [5, 5, 2, 2])


def test_percentiles_are_over_answers():
    answers = [answer((at, chunk("a")), (3 * at, chunk("b", "length")), asked=2) for at in range(101)]
    assert latencies(answers, "token") == {
        "time to first token, median": 50,
        "time to first token, p99": 99,
        "time per output token, median": 100,
        "time per output token, p99": 198,
    }


def test_chunks_are_not_taken_for_tokens():
    assert answer((1, chunk("two words")), (2, chunk(finish_reason="stop"))).tokens is None


def test_an_answer_that_is_not_streamed_has_no_pace():
    whole = {"choices": [{"message": {"content": "a b"}, "finish_reason": "length"}]}
    read = answer((4, json.dumps(whole).encode()))
    assert (read.fault, read.tokens, list(latencies([read, read], "token").values())) == ("", 6, [4, 4])


@pytest.mark.parametrize(
    ("rest", "fault"),
    [
        ([], "broke off after 1"),
        ([{"error": {"message": "dead"}}, DONE], "dead"),
        ([{"object": "error", "message": "dead"}, DONE], "dead"),
        ([b'data: {"error": "no "quotes""}'], "quotes"),
        ([b'error: {"message": "dead"}\n', DONE], "dead"),
        ([b"data: [1]\n", DONE], "[1]"),
        ([chunk(finish_reason="abort"), DONE], "abort"),
        ([chunk(finish_reason="length"), usage(2)], "2 tokens, where 6"),
        ([chunk("a")] * 7 + [DONE], "7 tokens, where 6"),
    ],
)
def test_an_answer_that_is_not_whole(rest, fault):
    assert fault in answer((1, chunk("a")), *((2, each) for each in rest)).fault


def test_an_empty_answer_is_not_whole():
    assert answer((1, chunk("", "length", role="assistant")), (1, usage(6)), (1, DONE)).fault == "it is empty"
