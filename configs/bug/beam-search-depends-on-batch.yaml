title: Beam search answers depend on the rest of the batch
report: https://github.com/huggingface/transformers/issues/38778

workload: {name: generate, model: llama, prompt_tokens: 8, new_tokens: 4}
params:
  num_beams: 2
  batch_size: 24
allowed:
  num_beams: {min: 1, max: 4}
  batch_size: {min: 1, max: 24}

signature:
  check: beams end as they do alone
control:
  batch_size: 1

preload:
  - transformers.models.llama.modeling_llama

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-07-23
  under_test: [transformers==4.53.3]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that stops each row by itself
    install: [transformers==4.54.0]
    expect: fixed
latest: [transformers]
