title: A stateful dataloader with workers crashes on several ranks
report: https://github.com/huggingface/accelerate/issues/3110

params:
  ranks: 2
  workers: 2
allowed:
  ranks: {min: 2, max: 4}
  workers: {min: 0, max: 4}

signature:
  type: KeyError
  message: _sampler_iter_yielded
  file: accelerate/data_loader.py
  function: adjust_state_dict_for_prefetch
checks:
  - each rank gets its batches
  - a resumed loader goes on with the next batch
control:
  workers: 0

preload:
  - torchdata.stateful_dataloader

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-11-22
  under_test: [accelerate==1.12.0]
  requirements: [torch==2.8.0, torchdata==0.11.0]

sides:
  released:
    about: the release that skips the missing keys
    install: [accelerate==1.13.0]
    expect: masked
  after:
    about: takes the state before a step's first batch, so that it needs no correction
    patch: fix.patch
    expect: fixed

stand_ins:
  - name: ranks
    detail: forked processes on Gloo, for the report's GPUs
  - name: dataset
    detail: a stream of numbers

cpu_only: it is built around Gloo
