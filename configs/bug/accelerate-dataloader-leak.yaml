title: Accelerate keeps every dataloader that is not read to its end
report: https://github.com/huggingface/accelerate/pull/3391

params:
  read_to_end: false

signature:
  leak: true
checks:
  - the batches equal the rows
  - gradients are synced every third step and at the end
control:
  read_to_end: true

preload:
  - torch

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-02-10
  under_test: [accelerate==1.3.0]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that holds its dataloaders weakly
    install: [accelerate==1.4.0]
    expect: fixed
latest: [accelerate]

stand_ins:
  - name: dataset
    detail: 256 KiB of numbers

cpu_only: the dataset leaks on the host
