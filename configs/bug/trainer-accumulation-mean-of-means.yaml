title: Gradient accumulation gives short answers too much weight
report: https://github.com/huggingface/transformers/issues/24725

workload: {name: train, model: llama}
params:
  accumulation: 2
allowed:
  accumulation: {min: 1, max: 8}

signature:
  check: accumulated batches equal one large batch
control:
  accumulation: 1

preload: [torch._dynamo, transformers.trainer, transformers.models.llama.modeling_llama, peft]

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-10-08
  under_test: [transformers==4.45.2]
  requirements: [torch==2.8.0, accelerate, peft]

sides:
  after:
    about: the release that divides by the labels of the whole step
    install: [transformers==4.46.0]
    expect: fixed
latest: [transformers, accelerate, peft]
