title: verl's length filter leaves out the tool descriptions
report: https://github.com/verl-project/verl/issues/3936

params:
  tools: 2
allowed:
  tools: {min: 0, max: 4}

signature:
  check: every prompt that is kept fits
checks:
  - every prompt that is kept fits
  - every prompt that fits is kept
control:
  tools: 0

preload: [torch, tensordict, ray, datasets, transformers.modeling_utils, transformers.processing_utils]

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-10-17
  under_test: [verl==0.6.0]
  no_deps: [verl] # its dataset uses few of the packages that it declares
  requirements:
    - torch==2.8.0
    - transformers
    - datasets
    - tensordict
    - omegaconf
    - pillow
    - pydantic
    - ray # imported by verl, never started

sides:
  after:
    about: the release that renders the tools when it measures a prompt
    install: [verl==0.6.1]
    expect: fixed
latest: [verl]

stand_ins:
  - name: tokenizer
    detail: one token for each word, and a minimal chat template that lists the tools

cpu_only: only a data set is loaded
