title: Qwen2.5-VL beam search crashes on a video
report: https://github.com/huggingface/transformers/issues/39723

params:
  num_beams: 3
  time_steps: tensor # the type of second_per_grid_ts
allowed:
  num_beams: {min: 1, max: 8}
  time_steps: [tensor, list]

signature:
  type: TypeError
  message: "'second_per_grid_ts' to be a list"
  file: transformers/models/qwen2_5_vl/modeling_qwen2_5_vl.py
checks:
  - every beam sees its own row's input
  - answers match a plain beam search
control:
  num_beams: 1

preload:
  - transformers.models.qwen2_5_vl.modeling_qwen2_5_vl

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-08-23
  under_test: [transformers==4.55.4]
  requirements: [torch==2.8.0, pillow]

sides:
  after:
    about: the release that expands the time steps as a tensor
    install: [transformers==4.56.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer Qwen2.5-VL, given token ids and random pixels in place of a processor's output
