title: Assistant mask is lost when a chat is truncated
report: https://github.com/huggingface/transformers/issues/34494

params:
  max_length: 8
allowed:
  max_length: {min: 1, max: 4096}

signature:
  check: the mask marks the replies' tokens
checks:
  - the mask marks the replies' tokens
  - the chat is cut at max_length
control:
  max_length: 64

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-11-19
  under_test: [transformers==4.46.3]
  requirements: [jinja2]

sides:
  after:
    about: the release that masks up to the end of the row
    install: [transformers==4.47.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: tokenizer
    detail: a word-level vocabulary with a minimal chat template

cpu_only: only a tokenizer runs
