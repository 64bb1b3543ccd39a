defaults:
  - model: gemma2

title: Gemma 2's sliding-window cache shifts one token too early
report: https://github.com/huggingface/transformers/issues/37574

workload: {name: generate}
params:
  sliding_window: 12
allowed:
  model: {}

signature:
  check: cached equals uncached
control:
  model: gemma

preload:
  - transformers.models.gemma2.modeling_gemma2

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-04-17
  under_test: [transformers==4.51.2]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that shifts only once the window is passed
    install: [transformers==4.52.0]
    expect: fixed
latest: [transformers]
