"""Checking and timing the job's server. A script that runs under `--serve` may call this too."""

from __future__ import annotations

import repro_probe as probe
from repro_workloads.serving.checks import WHOLE, check_server, choose_route, first_fault
from repro_workloads.serving.client import ROUTES, Client, only_model, server_address
from repro_workloads.serving.latency import Latencies, count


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
    unit = "token" if all(each.tokens for each in client.ask_all(client.prompts(4))) else "chunk"
    latencies, fault, is_warm = Latencies(unit), "", False

    def load() -> int:
        nonlocal fault, is_warm
        answers = client.ask_all(client.prompts(in_round))
        if is_warm:
            latencies.add(answers)
        fault, is_warm = fault or first_fault(answers), True
        return sum(count(each, unit) for each in answers)

    probe.measure(f"{unit}s/s", load)
    if probe.check(WHOLE, not fault, fault):
        for name, seconds in latencies.seconds().items():
            probe.figure(name, 1000 * seconds, "ms")
