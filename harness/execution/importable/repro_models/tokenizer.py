"""A byte-level tokenizer, for a source that has none."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

_STANDARD = ("bos_token", "eos_token", "pad_token", "unk_token", "sep_token", "cls_token", "mask_token")


@dataclass
class SpecialTokens:
    ids: dict[str, int] = field(default_factory=dict)  # the tokens whose id the config gives
    others: list[str] = field(default_factory=list)  # those that may take any id
    names: dict[str, str] = field(default_factory=dict)  # attributes of the tokenizer, such as `eos_token`
    image: str = ""  # what stands for an image in a prompt
    video: str = ""
    feature: str = ""  # what the model replaces with an image's features
    tokenizer_class: str = "PreTrainedTokenizerFast"

    def place(self, token: str, token_id: int) -> str:
        """Give the token that id, and return whichever token has it: two roles may share one."""
        for other, taken in self.ids.items():
            if taken == token_id:
                return other
        if token in self.ids:
            token = f"<|special_{token_id}|>"
        self.ids[token] = token_id
        return token


def special_tokens(roles: dict[str, list[int]], wanted: SpecialTokens) -> SpecialTokens:
    """Put each role's token at the config's id, spelt as the processor wants it."""
    tokens = SpecialTokens(others=wanted.others, names=dict(wanted.names))
    # A processor looks for its own tokens by their spelling, so they go first.
    for role in sorted(roles, key=lambda role: f"{role}_token" not in wanted.names):
        name = f"{role}_token"
        first, *rest = roles[role]
        token = tokens.place(wanted.names.get(name, f"<|{role}|>"), first)
        if name in _STANDARD or name in wanted.names:
            tokens.names[name] = token
        for token_id in rest:
            tokens.place(f"<|{role}_{token_id}|>", token_id)
    for role in ("bos", "eos", "pad"):
        tokens.names.setdefault(f"{role}_token", f"<|{role}|>")
    return tokens


def chat_template(tokens: SpecialTokens) -> str:
    return (
        "{% for turn in messages %}"
        "{{ turn['role'] + ': ' }}"
        "{% if turn['content'] is string %}{{ turn['content'] }}{% else %}"
        "{% for part in turn['content'] %}"
        "{% if part['type'] in ('image', 'image_url') %}{{ " + json.dumps(tokens.image) + " }}"
        "{% elif part['type'] in ('video', 'video_url') %}{{ " + json.dumps(tokens.video) + " }}"
        "{% elif part['type'] == 'text' %}{{ part['text'] }}{% endif %}"
        "{% endfor %}{% endif %}"
        "{{ eos_token if turn['role'] == 'assistant' else '' }}{{ '\\n' }}"
        "{% endfor %}"
        "{{ 'assistant: ' if add_generation_prompt else '' }}"
    )


def write_tokenizer(folder: Path, tokens: SpecialTokens, size: int) -> dict[str, int]:
    """Write the files themselves, in the form that every release reads. Returns the vocabulary."""
    special = sorted({*tokens.ids, *tokens.others, *tokens.names.values()})
    taken = set(tokens.ids.values())
    free = (each for each in itertools.count() if each not in taken)
    vocabulary = dict(tokens.ids)
    for token in [*sorted(pre_tokenizers.ByteLevel.alphabet()), *special]:
        if token not in vocabulary:
            vocabulary[token] = next(free)
    # The model may say any id, so each spare one decodes: to a space and its number.
    end = max(size, max(vocabulary.values()) + 1)
    vocabulary.update({f"Ġ{each}": each for each in itertools.takewhile(lambda each: each < end, free)})

    core = Tokenizer(models.BPE(vocabulary, merges=[]))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(special)
    core.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": tokens.tokenizer_class,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        "chat_template": chat_template(tokens),
        "unk_token": None,
        "extra_special_tokens": {name: each for name, each in tokens.names.items() if name not in _STANDARD},
        **tokens.names,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2, sort_keys=True))
    return vocabulary
