"""Parsing a reply that ends inside a tool call takes exponential time (huggingface/trl#5415)."""

import json
from typing import Any

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from trl.chat_template_utils import add_response_schema, parse_response, qwen3_chat_template

import repro_probe as probe

CALLS = [{"name": "square", "arguments": {"number": number}} for number in range(probe.params["calls"])]
REPLY = "I will work them out.\n" + "\n".join(
    f"<tool_call>\n{json.dumps(each)}\n</tool_call>" for each in CALLS
)

letters = sorted(pre_tokenizers.ByteLevel.alphabet())
core = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
core.decoder = decoders.ByteLevel()
tokenizer = add_response_schema(
    PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|im_end|>", chat_template=qwen3_chat_template)
)


def parse(reply: str) -> tuple[str, list[Any]]:
    message = parse_response(tokenizer, tokenizer.encode("<think>\n\n</think>\n\n" + reply))
    return message["content"], [call["function"] for call in message.get("tool_calls", [])]


whole = parse(REPLY + "<|im_end|>")
probe.check("a whole reply gives every call", whole == ("I will work them out.", CALLS), f"got {whole}")

# A parser may return the finished calls, or leave them in the text.
for ending in ('\n<tool_call>\n{"name": "square", "argu', "\n<tool_call>", "\n<tool_call>\n{}\n</tool_"):
    text, calls = parse(REPLY + ending)
    kept = calls + [call for call in CALLS if json.dumps(call) in text]
    probe.check("a cut reply loses no call", kept == CALLS, f"{len(kept)} of {len(CALLS)} are left")

probe.measure("calls/s", lambda: len(parse(REPLY + "<|im_end|>")[1]))
