title: A streamed dataset starts over when it is resumed a second time
report: https://github.com/huggingface/datasets/issues/8308

params:
  resumes: 2
allowed:
  resumes: {min: 0, max: 5}

signature:
  check: no row comes twice
checks:
  - no row comes twice
  - the rows equal the files
control:
  resumes: 1

preload:
  - torchdata.stateful_dataloader

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-07-06
  under_test: [datasets==5.0.0]
  requirements: [torch==2.8.0, torchdata==0.11.0]

sides:
  after:
    about: the release that follows the state that it has loaded
    install: [datasets==5.0.1]
    expect: fixed
latest: [datasets]

stand_ins:
  - name: dataset
    detail: three local files of numbers

cpu_only: datasets has no GPU code
