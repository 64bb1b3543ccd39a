"""A reply that truncation cuts short drops out of the training mask (huggingface/transformers#34494)."""

from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import repro_probe as probe

LIMIT = probe.params["max_length"]
TEMPLATE = (
    "{% for turn in messages %}{{ turn.role + ' ' }}"
    "{% if turn.role == 'assistant' %}{% generation %}{{ turn.content }}{% endgeneration %}"
    "{% else %}{{ turn.content }}{% endif %}{{ ' ' }}{% endfor %}"
)
Chat = list[tuple[str, str]]
LONG = [
    ("user", "count to six"),
    ("assistant", "one two three four five six"),
    ("user", "and back"),
    ("assistant", "five four three two one"),
]
SHORT = [("user", "count"), ("assistant", "one two three four")]

words = sorted({word for turn in LONG for word in " ".join(turn).split()})
vocabulary = {word: number for number, word in enumerate(["unknown", *words])}
core = Tokenizer(models.WordLevel(vocabulary, unk_token="unknown"))
core.pre_tokenizer = pre_tokenizers.Whitespace()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, chat_template=TEMPLATE)


def encode(chats: list[Chat], limit: int) -> Any:
    messages = [[{"role": role, "content": text} for role, text in chat] for chat in chats]
    return tokenizer.apply_chat_template(
        messages if len(chats) > 1 else messages[0],
        truncation=True,
        max_length=limit,
        return_dict=True,
        return_assistant_tokens_mask=True,
    )


def labelled(chat: Chat) -> list[tuple[int, int]]:
    """Each token, and whether the assistant said it."""
    return [
        (vocabulary[word], int(role == "assistant" and place > 0))
        for role, text in chat
        for place, word in enumerate([role, *text.split()])
    ]


def check(chat: Chat, limit: int, ids: list[int], mask: list[int]) -> None:
    tokens, said = map(list, zip(*labelled(chat), strict=True))
    probe.check(
        "the mask marks the replies' tokens", mask == said[: len(ids)], f"{mask} != {said[: len(ids)]}"
    )
    probe.check("the chat is cut at max_length", ids == tokens[:limit], f"{len(ids)} tokens, limit {limit}")


# One cut proves little, so if there is one, try every other too.
length = len(labelled(LONG))
for limit in (LIMIT, *range(1, length + 1)) if length > LIMIT else (LIMIT,):
    alone, together = encode([LONG], limit), encode([SHORT, LONG], limit)
    check(LONG, limit, alone["input_ids"], alone["assistant_masks"])
    for row, chat in enumerate([SHORT, LONG]):
        check(chat, limit, together["input_ids"][row], together["assistant_masks"][row])

probe.measure("chats/s", lambda: len([encode([LONG], LIMIT) for _ in range(20)]))
