title: Qwen3-VL beam search crashes on a video
report: https://github.com/QwenLM/Qwen3-VL/issues/1769

workload: {name: generate, model: qwen3_vl, inputs: video, pictures: 2, new_tokens: 4}
params:
  num_beams: 3
allowed:
  num_beams: {min: 1, max: 8}

signature:
  type: RuntimeError
  message: split_with_sizes expects split_sizes to sum exactly
  through: _expand_inputs_for_generation
control:
  num_beams: 1

preload:
  - transformers.models.qwen3_vl.modeling_qwen3_vl

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-01-17
  under_test: [transformers==4.57.6]
  requirements: [torch==2.8.0, torchvision, pillow]

sides:
  after:
    about: the release that counts videos from their grids
    install: [transformers==5.0.0]
    expect: fixed
latest: [transformers]
