"""LLaVA-NeXT swaps the rows and columns of an image's tiles (huggingface/transformers#31327)."""

import torch
from transformers import LlavaNextConfig, LlavaNextForConditionalGeneration

import repro_probe as probe
from tiny.weights import seeded

ROWS, COLUMNS = map(int, probe.params["tiles"].split("x"))
TILE, PATCH = 8, 2  # pixels
SIDE = TILE // PATCH
IMAGE = 23

sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
config = LlavaNextConfig(
    vision_config={"model_type": "clip_vision_model", "image_size": TILE, "patch_size": PATCH, **sizes},
    text_config={"model_type": "llama", "vocab_size": 24, "pad_token_id": 0, **sizes},
    image_grid_pinpoints=[[TILE * down, TILE * across] for down in (1, 2, 3) for across in (1, 2, 3)],
    image_token_index=IMAGE,
)
model = seeded(LlavaNextForConditionalGeneration(config), probe.seed).to(probe.device)
parts = getattr(model, "model", model)
TEXT = [1, 7, 9]


def logits(tiles: torch.Tensor, height: int, width: int, positions: int) -> torch.Tensor:
    # Old releases expand one image token themselves. New ones leave that to the processor.
    count = 1 if hasattr(model, "_merge_input_ids_with_image_features") else positions - len(TEXT)
    ids = torch.tensor([[TEXT[0], *[IMAGE] * count, *TEXT[1:]]], device=probe.device)
    size = torch.tensor([[height, width]], device=probe.device)
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    return model(**inputs, pixel_values=tiles[None], image_sizes=size).logits[0]


def reference(tiles: torch.Tensor, rows: int, columns: int, top: int, left: int) -> torch.Tensor:
    """The thumbnail, then the picture's patches in reading order, with a newline after each line."""
    hidden = parts.vision_tower(tiles, output_hidden_states=True).hidden_states[-2]
    thumbnail, *features = parts.multi_modal_projector(hidden[:, 1:])
    picture = list(thumbnail)
    for y in range(top, rows * SIDE - top):
        for x in range(left, columns * SIDE - left):
            picture.append(features[y // SIDE * columns + x // SIDE][y % SIDE * SIDE + x % SIDE])
        picture.append(parts.image_newline)
    first, *rest = model.get_input_embeddings()(torch.tensor(TEXT, device=probe.device))
    return model(inputs_embeds=torch.stack([first, *picture, *rest])[None]).logits[0]


torch.manual_seed(probe.seed)
tiles = torch.randn(1 + ROWS * COLUMNS, 3, TILE, TILE).to(probe.device)
for rows, columns in ((ROWS, COLUMNS), (COLUMNS, ROWS)):
    # A picture that fills its tiles, then ones with a patch of padding at two edges, which must go.
    for top, left in ((0, 0), (1, 0), (0, 1)):
        wanted = reference(tiles, rows, columns, top, left)
        got = logits(tiles, rows * TILE - 2 * top * PATCH, columns * TILE - 2 * left * PATCH, len(wanted))
        detail = f"{rows}x{columns} tiles give {len(got)} positions, not {len(wanted)}"
        if probe.check("each patch of the picture gets a token", len(got) == len(wanted), detail):
            gap = (got - wanted).abs().max().item()
            probe.check("logits match tiles joined in reading order", gap < 1e-3, f"they differ by {gap:.2g}")

positions = len(reference(tiles, ROWS, COLUMNS, 0, 0))
probe.measure("tokens/s", lambda: len(logits(tiles, ROWS * TILE, COLUMNS * TILE, positions)))
