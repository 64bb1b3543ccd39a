"""transformers' own Llama, with one layer and random weights."""

from transformers import LlamaConfig, LlamaForCausalLM

from tiny.weights import seeded


def model(vocabulary: int, seed: int, end: int | None = None, spread: float = 0.2) -> LlamaForCausalLM:
    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        pad_token_id=0,
        eos_token_id=end,
    )
    return seeded(LlamaForCausalLM(config), seed, spread)
