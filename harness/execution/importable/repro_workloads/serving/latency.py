"""How long answers took, in the terms of vLLM's and SGLang's own benchmarks."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from statistics import quantiles

from repro_workloads.serving.answers import Answer


def count(answer: Answer, unit: str) -> int:
    """`unit` is `token`, or `chunk` for a server that does not tell how many tokens it sent."""
    return (unit == "token" and answer.tokens) or len(answer.chunks)


class Latencies:
    """Two numbers for each answer. The answers themselves would look like a leak."""

    def __init__(self, unit: str) -> None:
        self._unit, self._waits, self._paces = unit, array("d"), array("d")

    def add(self, answers: Sequence[Answer]) -> None:
        self._waits.extend(each.chunks[0][0] for each in answers if each.chunks)
        self._paces.extend(_pace(each, self._unit) for each in answers if len(each.chunks) > 1)

    def seconds(self) -> dict[str, float]:
        kinds = {"time to first token": self._waits, f"time per output {self._unit}": self._paces}
        return {
            f"{kind}, {name}": quantiles(values, n=100, method="inclusive")[percent - 1]
            for kind, values in kinds.items()
            if len(values) > 1
            for name, percent in (("median", 50), ("p99", 99))
        }


def _pace(answer: Answer, unit: str) -> float:
    """The time after the first chunk, over what came after it."""
    (began, first), (ended, _), total = answer.chunks[0], answer.chunks[-1], count(answer, unit)
    if total > len(answer.chunks):  # the last tokens may have no text
        ended = max(ended, answer.finished or 0)
    # No server says how many the first holds: as many as the others, unless its text is too short for that.
    in_each = total // (len(answer.chunks) + answer.blanks)
    in_first = min(in_each, round(total * len(first) / len(answer.text)))
    return (ended - began) / max(1, total - max(1, in_first))
