title: Accelerate collects garbage after each tensor that it loads
report: https://github.com/huggingface/accelerate/issues/2911

params:
  device_as: object
allowed:
  device_as: [object, text]

signature:
  slow: true
checks:
  - the loaded weights equal the checkpoint
  - release_memory still frees a cycle
control:
  device_as: text

preload:
  - torch

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-07-04
  under_test: [accelerate==0.32.0]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that collects only when asked to
    install: [accelerate==0.32.1]
    expect: fixed
latest: [accelerate]

stand_ins:
  - name: model
    detail: one linear layer, filled by the call that from_pretrained makes for each tensor
  - name: GPU
    detail: torch.device("cpu"), which takes the same branch

cpu_only: the time is spent in Python's garbage collector
