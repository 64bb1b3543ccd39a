"""Truncation loses the text that belongs in the overflow windows (huggingface/tokenizers#2091)."""

from tokenizers import Tokenizer, models, pre_tokenizers

import repro_probe as probe

LIMIT = probe.params["max_length"]
IDS = list(range(probe.params["words"]))
TEXT = " ".join(map(str, IDS))

tokenizer = Tokenizer(models.WordLevel({str(number): number for number in IDS}, unk_token="0"))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()


def sliced(ids: list[int], stride: int, direction: str) -> list[list[int]]:
    if direction == "left":
        return [window[::-1] for window in sliced(ids[::-1], stride, "right")]
    return [ids[start : start + LIMIT] for start in range(0, max(len(ids) - stride, 1), LIMIT - stride)]


for direction in ("right", "left"):
    for stride in (0, LIMIT // 2):
        tokenizer.enable_truncation(LIMIT, stride=stride, direction=direction)
        wanted = sliced(IDS, stride, direction)
        for first in (tokenizer.encode(TEXT), *tokenizer.encode_batch([TEXT, TEXT])):
            windows = [window.ids for window in (first, *first.overflowing)]
            lost = set(IDS).difference(*windows)
            probe.check("the windows hold every token", not lost, f"{len(lost)} of {len(IDS)} are lost")
            probe.check("the windows match plain slices", windows == wanted, f"{windows} != {wanted}")

probe.measure("texts/s", lambda: len([tokenizer.encode(TEXT) for _ in range(100)]))
