title: Saving Qwen3.5 mangles its tensor names
report: https://github.com/huggingface/transformers/issues/45357

params:
  save_original_format: true
allowed:
  save_original_format: [true, false]

signature:
  check: no tensor gets a new name
checks:
  - no tensor gets a new name
  - every tensor is saved unchanged
  - the text half still loads
  - other models keep their original format
control:
  save_original_format: false

preload:
  - transformers.models.qwen3_5.modeling_qwen3_5
  - transformers.models.mixtral.modeling_mixtral

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-04-14
  under_test: [transformers==5.5.4]
  requirements: [torch==2.8.0, pillow]

sides:
  after:
    about: the release that leaves the prefixes alone
    install: [transformers==5.6.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer Qwen3.5 vision-language model, written with safetensors

cpu_only: the script only loads and saves, on the CPU
