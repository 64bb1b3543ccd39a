title: Qwen2-VL beam search scrambles the image
report: https://github.com/QwenLM/Qwen3-VL/issues/560

params:
  num_beams: 3
allowed:
  num_beams: {min: 1, max: 8}

signature:
  check: every beam sees its own row's input
checks:
  - every beam sees its own row's input
  - answers match a plain beam search
control:
  num_beams: 1

preload:
  - transformers.models.qwen2_vl.modeling_qwen2_vl

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-02-08
  under_test: [transformers==4.48.3]
  requirements: [torch==2.8.0, pillow]

sides:
  after:
    about: the release that repeats each row's images whole
    install: [transformers==4.49.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer Qwen2-VL, given token ids and random pixels in place of a processor's output
