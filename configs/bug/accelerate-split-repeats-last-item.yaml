title: split_between_processes gives spare ranks the last item again
report: https://github.com/huggingface/accelerate/issues/4053

params:
  ranks: 3
  items: 2
allowed:
  ranks: {min: 2, max: 8}
  items: {min: 1, max: 100}

signature:
  check: no item goes to two ranks
checks:
  - no item goes to two ranks
  - the shares equal numpy's
  - padding makes the shares equally long
control:
  items: 6

preload:
  - torch

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-05-27
  under_test: [accelerate==1.13.0]
  requirements: [torch==2.8.0, datasets]

sides:
  after:
    about: the release that leaves spare ranks empty
    install: [accelerate==1.14.0]
    expect: fixed
latest: [accelerate]

stand_ins:
  - name: ranks
    detail: forked processes on Gloo, for the report's GPUs
  - name: prompts
    detail: numbers

cpu_only: it is built around Gloo
