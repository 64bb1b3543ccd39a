"""A streamed Qwen reply loses every tool call after the first (sgl-project/sglang#18102)."""

import json
import re
from typing import Any

from sglang.srt.entrypoints.openai.protocol import Function, Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser

import repro_probe as probe

NAMES = ["weather", "time"]
TOOLS = [Tool(function=Function(name=name, parameters={"type": "object"})) for name in NAMES]
CALLS = [
    {"name": NAMES[number % 2], "arguments": {"city": f"Town {number}", "days": [number, 7]}}
    for number in range(probe.params["calls"])
]
REPLY = "Let me look.\n" + "\n".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in CALLS)
TOKENS = re.findall(r"</?tool_call>|\w+|}}\n|.", REPLY, re.DOTALL)


def stream(pieces: list[str]) -> tuple[str, list[Any]]:
    parser = FunctionCallParser(TOOLS, "qwen25")
    texts, deltas = zip(*map(parser.parse_stream_chunk, pieces), strict=True)
    return "".join(texts), [delta for each in deltas for delta in each]


for pieces in (list(REPLY), TOKENS):
    text, deltas = stream(pieces)
    names = [delta.name for delta in deltas if delta.name]
    probe.check("every call is announced", names == [call["name"] for call in CALLS], f"got {names}")

    joined: dict[int, str] = {}  # by index, as a client joins them
    for delta in deltas:
        joined[delta.tool_index] = joined.get(delta.tool_index, "") + (delta.name or "") + delta.parameters
    wanted = {index: f"{call['name']}{json.dumps(call['arguments'])}" for index, call in enumerate(CALLS)}
    probe.check("the pieces add up to the calls", joined == wanted, f"got {joined}")
    probe.check("the text holds no markup", text.strip() == "Let me look.", f"got {text!r}")

probe.measure("deltas/s", lambda: len(stream(TOKENS)[1]))
