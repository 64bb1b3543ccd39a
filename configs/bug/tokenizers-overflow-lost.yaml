title: Tokenizers loses overflow windows when truncating
report: https://github.com/huggingface/tokenizers/issues/2091

params:
  max_length: 8
  words: 45
allowed:
  max_length: {min: 1, max: 4096}
  words: {min: 1, max: 10000}

signature:
  check: the windows hold every token
checks:
  - the windows hold every token
  - the windows match plain slices
control:
  max_length: 64

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-09-04
  under_test: [tokenizers==0.23.2]

sides:
  after:
    about: the release that fills the windows again
    install: [tokenizers==0.23.3]
    expect: fixed
latest: [tokenizers<1] # 1.0 returns no overflow windows at all

stand_ins:
  - name: tokenizer
    detail: a word-level vocabulary of numbers

cpu_only: tokenizers has no GPU code
