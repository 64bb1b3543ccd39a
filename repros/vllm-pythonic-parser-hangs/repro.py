"""The pythonic tool parser's pattern backtracks without end (vllm-project/vllm#18304)."""

import json
from typing import Any

from vllm.entrypoints.openai.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.tool_parsers import ToolParserManager

import repro_probe as probe

CALLS = [("book", {"room": f"A{number}", "day": 3, "hour": 9}) for number in range(probe.params["calls"])]
LISTED = ", ".join(
    f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
    for name, arguments in CALLS
)

parser = ToolParserManager.get_tool_parser("pythonic")(tokenizer=None)
request = ChatCompletionRequest(model="llama", messages=[])


def parse(reply: str) -> tuple[str | None, list[Any]]:
    found = parser.extract_tool_calls(reply, request)
    return found.content, [
        (call.function.name, json.loads(call.function.arguments)) for call in found.tool_calls
    ]


for reply in (f"[{LISTED}, book(room=", f"[{LISTED}, book(room=]", f"[book(room=1, day=\n[{LISTED}]"):
    got = parse(reply)
    probe.check("a malformed reply comes back as text", got == (reply, []), f"got {got}")
got = parse(f"[{LISTED}]")
probe.check("a whole reply gives every call", got == (None, CALLS), f"got {got}")

probe.measure("calls/s", lambda: len(parse(f"[{LISTED}]")[1]))
