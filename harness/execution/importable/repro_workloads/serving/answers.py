"""What the lines of a streamed answer say, given when each came."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

Line = tuple[float, bytes]
"""With the seconds from the request to its arrival."""

_TEXTS = ("reasoning_content", "reasoning", "content")


@dataclass
class Answer:
    asked: int
    """The most tokens that it may have."""
    status: int = 200
    error: str = ""
    chunks: list[tuple[float, str]] = field(default_factory=list)
    """Those that hold text, each with its time."""
    blanks: int = 0
    """Chunks amid those whose tokens have no text."""
    logprobs: list[tuple[str, float]] = field(default_factory=list)
    usage: int | None = None
    finish_reason: str | None = None
    finished: float | None = None

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.chunks)

    @property
    def tokens(self) -> int | None:
        """None where it cannot be known, as a chunk may hold several."""
        if self.usage is not None:
            return self.usage
        return self.asked if self.finish_reason == "length" or len(self.chunks) == self.asked else None

    @property
    def fault(self) -> str:
        """Why it is not whole, or nothing."""
        if self.error:
            return self.error
        if self.finished is None:
            return f"the stream broke off after {len(self.chunks)} chunks"
        if self.finish_reason in ("abort", "error"):
            return f"it finished with {self.finish_reason!r}"
        if not self.chunks:
            return "it is empty"
        count = self.usage or len(self.chunks) - 1  # `transformers serve` may send its last token in two
        if count > self.asked or (self.finish_reason == "length" and self.tokens != self.asked):
            return f"it has {count} tokens, where {self.asked} were asked for"
        return ""


def answer_of(asked: int, lines: Iterable[Line]) -> Answer:
    answer = Answer(asked)
    for time, data in _events(list(lines)):
        try:
            _add(answer, time, data)
        except (ValueError, TypeError, LookupError, AttributeError):
            answer.error = f"after {len(answer.chunks)} chunks it sent {quoted(data)}"
            break
    return answer


def quoted(data: bytes) -> str:
    return " ".join(data.decode(errors="replace").split())[:300]


def _events(lines: list[Line]) -> Iterator[Line]:
    if lines and lines[0][1].startswith(b"{"):  # a server that cannot stream
        yield lines[-1][0], b"".join(line for _, line in lines)
    for time, line in lines:
        name, _, data = line.partition(b":")
        if name in (b"data", b"error") and data.strip():
            yield time, data.strip() if name == b"data" else line


def _add(answer: Answer, time: float, data: bytes) -> None:
    if data == b"[DONE]":
        answer.finished = answer.finished or time
        return
    event = json.loads(data)
    if event.get("error") or event.get("object") == "error":
        raise ValueError
    if count := (event.get("usage") or {}).get("completion_tokens"):
        answer.usage = int(count)
    for choice in event.get("choices") or ():
        message = choice.get("delta") or choice.get("message") or {}
        if text := "".join([choice.get("text") or "", *(message.get(key) or "" for key in _TEXTS)]):
            answer.chunks.append((time, text))
        elif answer.chunks and not choice.get("finish_reason"):
            answer.blanks += 1
        answer.logprobs += _logprobs(choice.get("logprobs") or {})
        if choice.get("finish_reason"):
            answer.finish_reason, answer.finished = choice["finish_reason"], time


def _logprobs(told: dict[str, Any]) -> list[tuple[str, float]]:
    of_chat = [(each["token"], each["logprob"]) for each in told.get("content") or ()]
    pairs = of_chat or zip(told.get("tokens") or (), told.get("token_logprobs") or ())
    # JSON has no NaN, so some servers write null.
    return [(token, float("nan" if logprob is None else logprob)) for token, logprob in pairs]
