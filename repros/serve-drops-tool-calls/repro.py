"""The server drops the tool calls of a chat's earlier turns (huggingface/transformers#45418)."""

import os
from pathlib import Path
from typing import Any

from openai import OpenAI
from transformers import AutoModelForCausalLM, AutoTokenizer

import repro_probe as probe

NEW_TOKENS = 12
TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }} {{ turn.tool_call_id }}: {{ turn.content }}"
    "{% for call in turn.tool_calls %}{{ call.id }}="
    "{{ call.function.name }}{{ call.function.arguments }} {% endfor %}|"
    "{% endfor %}assistant : "
)

folder = probe.model("llama")  # the job's own copy, which the server loads at the first request
Path(folder, "chat_template.jinja").write_text(TEMPLATE)

# The chat, and beside it the prompt that the template must make of it.
chat: list[dict[str, Any]] = [{"role": "user", "content": "Roll."}]
prompt = "user : Roll.|"
if numbers := range(probe.params["calls"]):
    functions = [{"name": f"die{number}", "arguments": "{}"} for number in numbers]
    calls = [{"id": f"c{number}", "type": "function", "function": functions[number]} for number in numbers]
    chat.append({"role": "assistant", "content": "", "tool_calls": calls})
    prompt += "assistant : " + "".join(f"c{number}=die{number}{{}} " for number in numbers) + "|"
for number in reversed(numbers):  # so that only its id tells which call a result answers
    chat.append({"role": "tool", "tool_call_id": f"c{number}", "content": str(number + 3)})
    prompt += f"tool c{number}: {number + 3}|"
prompt += "assistant : "

client = OpenAI(base_url=f"http://127.0.0.1:{os.environ['PORT']}/v1", api_key="none", max_retries=0)


def ask() -> Any:
    return client.chat.completions.create(
        model=str(folder), messages=chat, max_tokens=NEW_TOKENS, temperature=0
    )


tokenizer = AutoTokenizer.from_pretrained(folder)
inputs = tokenizer(prompt, add_special_tokens=False, return_tensors="pt")
length = inputs["input_ids"].shape[1]
model = AutoModelForCausalLM.from_pretrained(folder).float()
ids = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)[0, length:]
wanted = tokenizer.decode(ids, skip_special_tokens=True)

reply = ask()
told, answer = reply.usage.prompt_tokens, reply.choices[0].message.content
probe.check("the prompt is as long as the whole chat", told == length, f"{told} tokens, and not {length}")
probe.check("the answer is the model's to the whole chat", answer == wanted, f"{answer!r} != {wanted!r}")

probe.measure("tokens/s", lambda: ask().usage.completion_tokens)
