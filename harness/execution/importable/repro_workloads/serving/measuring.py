"""Checking and timing the job's server. A script that runs under `--serve` may call this too."""

from __future__ import annotations

import repro_probe as probe
from repro_workloads.serving.answers import Answer
from repro_workloads.serving.checks import WHOLE, check_server, choose_route, first_fault
from repro_workloads.serving.client import ROUTES, Client, only_model, server_address
from repro_workloads.serving.latency import count, latencies


def measure_server(
    *,
    concurrency: int,
    prompt_tokens: int,
    new_tokens: int,
    requests: int = 2,
    model: str = "auto",
    route: str = "auto",
    reference: str = "auto",
) -> None:
    address = server_address()
    model = only_model(address) if model == "auto" else model
    client = Client(address, model, concurrency, prompt_tokens, new_tokens)
    [prompt] = client.prompts(1)  # drawn first, so that it is the same whatever a side offers
    if not choose_route(client, list(ROUTES) if route == "auto" else [route]):
        return
    lone = client.ask(prompt)
    if not probe.check(WHOLE, not lone.fault, lone.fault):
        return
    probe.record("answer", lone.text)
    if check_server(client, reference):
        _measure(client, concurrency * requests)


def _measure(client: Client, in_round: int) -> None:
    answers: list[Answer] = []
    unit = "token" if all(each.tokens for each in client.ask_all(client.prompts(4))) else "chunk"

    def load() -> int:
        answers.extend(client.ask_all(client.prompts(in_round)))
        return sum(count(each, unit) for each in answers[-in_round:])

    probe.measure(f"{unit}s/s", load)
    if probe.check(WHOLE, not first_fault(answers), first_fault(answers)):
        for name, seconds in latencies(answers[in_round:], unit).items():  # the first round warms up
            probe.figure(name, 1000 * seconds, "ms")
