"""Requests to the job's own server."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from typing import Any

import repro_probe as probe
from repro_observer import events
from repro_workloads.serving.answers import Answer, Line, answer_of, quoted
from repro_workloads.texts import words

ROUTES = {"chat": "/v1/chat/completions", "completions": "/v1/completions"}


@dataclass
class Client:
    address: tuple[str, int]
    model: str
    concurrency: int
    prompt_tokens: int
    new_tokens: int
    route: str = "chat"
    options: dict[str, Any] = field(default_factory=dict)
    """Those beyond the least that any server takes."""
    _numbers: count[int] = field(default_factory=count)

    def prompts(self, how_many: int) -> list[str]:
        """New ones each time, so that no prefix cache holds them. The end asks for an answer that lasts."""
        seeds = (f"{probe.seed} {next(self._numbers)}" for _ in range(how_many))
        return [f"{words(max(1, self.prompt_tokens - 5), seed)}. Tell a long story" for seed in seeds]

    def ask_all(self, prompts: Sequence[str], **options: Any) -> list[Answer]:
        """`concurrency` at a time: as one ends, the next begins."""
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(lambda prompt: self.ask(prompt, **options), prompts))

    def ask(self, prompt: str, **options: Any) -> Answer:
        body = {"model": self.model, "max_tokens": self.new_tokens, "temperature": 0, "stream": True}
        is_chat = self.route == "chat"
        body |= {"messages": [{"role": "user", "content": prompt}]} if is_chat else {"prompt": prompt}
        path = ROUTES[self.route]
        try:
            status, lines = _exchange(self.address, path, body | self.options | options)
        except (OSError, HTTPException) as error:
            return Answer(self.new_tokens, error=f"the connection failed: {error!r}")
        if status != 200:
            said = quoted(b"".join(line for _, line in lines))
            return Answer(self.new_tokens, status, f"{path} answered {status}: {said}")
        return answer_of(self.new_tokens, lines)


def server_address() -> tuple[str, int]:
    """Where the harness found it ready. In `repro shell` none has looked."""
    if "PORT" not in os.environ:
        probe.skip("there is no server to measure; give --serve")
    own, ready = int(os.environ["PORT"]), Path(events.job["ready"])
    found = json.loads((ready.exists() and ready.read_text()) or "[]") or [("127.0.0.1", own)]
    host, port = min(found, key=lambda each: each[1] != own)
    return host, port


def only_model(address: tuple[str, int]) -> str:
    with suppress(OSError, HTTPException, ValueError, TypeError, LookupError):
        _, lines = _exchange(address, "/v1/models")
        names = [str(each["id"]) for each in json.loads(b"".join(line for _, line in lines))["data"]]
        if len(names) > 1:  # `transformers serve` would download whichever is asked for
            probe.skip(f"the server lists {len(names)} models, such as {names[0]}; give model=NAME")
        return names[0]
    return "default"  # a server of one model may take any name, and another will say that it does not


def _exchange(address: tuple[str, int], path: str, body: object = None) -> tuple[int, list[Line]]:
    """Nothing is parsed meanwhile, as that would delay the other streams' times."""
    headers = {"Content-Type": "application/json", "Connection": "close"}
    if key := os.environ.get("OPENAI_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    data = json.dumps(body).encode() if body else None
    with closing(HTTPConnection(*address)) as connection:
        sent = time.perf_counter()
        connection.request("POST" if body else "GET", path, data, headers)
        with connection.getresponse() as response:
            return response.status, [(time.perf_counter() - sent, line) for line in response]
