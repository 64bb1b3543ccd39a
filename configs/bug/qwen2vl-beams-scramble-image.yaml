title: Qwen2-VL beam search scrambles the image
report: https://github.com/QwenLM/Qwen3-VL/issues/560

workload: {name: generate, model: qwen2_vl, inputs: image, pictures: 2, new_tokens: 4}
params:
  num_beams: 3
allowed:
  num_beams: {min: 1, max: 8}

signature:
  check: beam search equals a plain search
control:
  num_beams: 1

preload:
  - transformers.models.qwen2_vl.modeling_qwen2_vl

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-02-08
  under_test: [transformers==4.48.3]
  requirements: [torch==2.8.0, torchvision, pillow]

sides:
  after:
    about: the release that repeats each row's images whole
    install: [transformers==4.49.0]
    expect: fixed
latest: [transformers]
