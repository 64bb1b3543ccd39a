"""Loss weights slip off their tokens where an image is expanded (modelscope/ms-swift#4922)."""

from itertools import groupby
from typing import Any

from PIL import Image
from swift.llm import get_model_tokenizer, get_template

import repro_probe as probe

PIXELS_IN_TOKEN = 28
GRIDS = [(2, 2 + number) for number in range(probe.params["images"])]
CALL, REPLY = "<tool_call>zoom</tool_call>", "I see."

_, processor = get_model_tokenizer(str(probe.model("qwen2_vl")), model_type="qwen2_vl", load_model=False)
template = get_template("qwen2_vl", processor, loss_scale="hermes")  # tool calls count twice
template.set_mode("train")
template.image_token_id = processor.tokenizer.convert_tokens_to_ids("<|image_pad|>")  # the stand-in's own


def encode() -> Any:
    """Two rounds with the images shared out, so that some lie between the answers."""
    messages = []
    for grids, answer in ((GRIDS[:1], CALL), (GRIDS[1:], REPLY)):
        messages.append({"role": "user", "content": "<image>" * len(grids) + "Look."})
        messages.append({"role": "assistant", "content": answer})
    images = [Image.new("RGB", (PIXELS_IN_TOKEN * wide, PIXELS_IN_TOKEN * high)) for wide, high in GRIDS]
    return template.encode({"messages": messages, "images": images})


row = encode()
ids, weights = row["input_ids"], row.get("loss_scale") or []
detail = f"{len(weights)} weights for {len(ids)} tokens"
probe.check("there is a weight for each token", len(weights) == len(ids), detail)

runs = groupby(zip(ids, weights, strict=False), key=lambda pair: pair[1])
found = [(processor.tokenizer.decode([each for each, _ in run]), weight) for weight, run in runs if weight]
wanted = [(CALL, 2), ("<|im_end|>", 1), (f"{REPLY}<|im_end|>", 1)]
probe.check("each weight lies on its own text", found == wanted, f"{found} != {wanted}")

sizes = [len(list(run)) for each, run in groupby(ids) if each == template.image_token_id]
probe.check("each image has all its tokens", sizes == [wide * high for wide, high in GRIDS], str(sizes))

probe.measure("tokens/s", lambda: len(encode()["input_ids"]))
