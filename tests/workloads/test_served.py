"""`generate` as the client of a server."""

import socket
from pathlib import Path

import pytest

import support

SERVE = ("--serve", "python server.py $PORT")
AMONG = "an answer alone equals the answer among others"


def check(lab, before, *afters, words=("generate", *SERVE), tokens=4):
    """Each side is a set of the server's quirks."""
    lab.write("server.py", Path(support.__file__).with_name("openai_server.py").read_text())
    sides = [f"--after=variables.QUIRKS={each}" for each in afters]
    keys = (f"variables.QUIRKS={before}", "concurrency=4", f"new_tokens={tokens}", "timing_seconds=0")
    return lab.repro("check", *words, *keys, "--before", "toy==1.0", *sides, "--json")


def failed(side):
    return {each["name"]: each["detail"] for each in side["checks"] if not each["ok"]}


@pytest.mark.slow
def test_refusing_what_failed_or_answering_wrongly_is_no_fix(lab):
    faults = ("strict", "no-chat", "mixes", "breaks", "empty", "nonsense", "nan", "stutters")
    result = check(lab, "crashes", "none", *faults, tokens=16)
    assert result.comparison["signature"]["type"] == "ZeroDivisionError"
    assert list(result.verdicts.values()) == ["fixed", *["masked"] * 8]
    _, sound, strict, no_chat, mixes, breaks, empty, nonsense, nan, stutters = result.sides.values()
    assert "it takes ignore_eos" in failed(strict)
    assert "it answers at /v1/chat/completions" in failed(no_chat)
    assert "at -1.00 alone" in failed(mixes)[AMONG]
    assert "the engine is dead" in failed(breaks)[AMONG]
    assert "it is empty" in failed(empty).values()
    assert "'!!!!" in failed(nonsense)["the answers hold words"]
    assert "' a a a" in failed(stutters)["the answers hold words"]
    assert "not finite" in failed(nan)["it takes logprobs"]
    assert any('skipped "the answers follow the model"' in note for note in result.comparison["notes"])

    figures = {each["name"]: each["value"] for each in sound["figures"]}
    assert sound["throughput"]["unit"] == "tokens/s"
    assert 10 <= figures["time to first token, median"] <= figures["time to first token, p99"]
    assert 0 < figures["time per output token, median"] <= figures["time per output token, p99"]


@pytest.mark.slow
def test_a_server_that_offers_the_least_is_still_checked_and_timed(lab):
    result = check(lab, "strict+no-chat+mixes", "strict+no-chat")
    assert (result.comparison["signature"], result.verdicts) == ({"check": AMONG}, {"after": "fixed"})
    assert result.sides["after"]["throughput"]["unit"] == "chunks/s"


@pytest.mark.slow
def test_it_can_be_saved_as_a_bug_and_needs_no_port_of_ours(lab):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ("generate", "--serve", f"port={port}; python server.py $port", "--save", "mine")
    assert check(lab, "breaks", "none", words=words).verdicts == {"after": "fixed"}
    # One request at a time does not break it, but a reference that is asked for must be there.
    again = lab.repro("run", "mine", "concurrency=1", "reference=nowhere", "--side=before", "--json")
    assert again.sides["before"]["error"]["message"].startswith("reference=nowhere: ")
    assert again.sides["before"]["outcome"] == "skipped"


@pytest.mark.slow
def test_a_script_can_measure_its_server_and_a_wrong_model_is_no_bug(lab):
    script = """
import repro_probe as probe
from repro_workloads.serving.measuring import measure_server
measure_server(concurrency=probe.params["concurrency"], prompt_tokens=8, new_tokens=4, model="other")
"""
    lab.write("client.py", script)
    before = check(lab, "none", words=("client.py", *SERVE)).sides["before"]
    assert (before["outcome"], "no such model" in before["error"]["message"]) == ("skipped", True)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (("generate", "concurrency=2"), "only with a server"),
        (("generate", *SERVE, "num_beams=2"), "only without a server"),
        (("generate", *SERVE, "concurrency=0"), "at least 1"),
        (("train", *SERVE), "cannot be the client"),
    ],
)
def test_bad_usage(lab, words, told):
    lab.repro("check", *words, "--before", "toy==1.0").assert_refused(told)
