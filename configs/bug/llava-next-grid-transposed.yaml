title: LLaVA-NeXT transposes an image's grid of tiles
report: https://github.com/huggingface/transformers/issues/31327

params:
  tiles: 1x2 # rows and columns
allowed:
  tiles: {pattern: '[1-3]x[1-3]'}

signature:
  check: each patch of the picture gets a token
checks:
  - each patch of the picture gets a token
  - logits match tiles joined in reading order
control:
  tiles: 2x2

preload:
  - transformers.models.llava_next.modeling_llava_next
  - transformers.models.clip.modeling_clip
  - transformers.models.llama.modeling_llama

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-08-06
  under_test: [transformers==4.43.4]
  requirements: [torch==2.8.0, pillow]

sides:
  after:
    about: the release that swaps height and width back
    install: [transformers==4.44.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer LLaVA-NeXT, given token ids and random pixels in place of a processor's output
