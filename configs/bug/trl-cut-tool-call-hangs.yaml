title: TRL hangs on a Qwen3 reply whose last tool call is cut off
report: https://github.com/huggingface/trl/issues/5415

params:
  calls: 30 # before the one that is cut off
allowed:
  calls: {min: 1, max: 200}

signature:
  hang: [recursive_parse]
checks:
  - a whole reply gives every call
  - a cut reply loses no call
control:
  calls: 3
timeout: 8

preload: [datasets, transformers.tokenization_utils_tokenizers, transformers.models.auto.tokenization_auto]

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-05-09
  under_test: [trl==1.4.0]
  no_deps: [trl] # it declares accelerate and so torch, which its parser does not use
  requirements: [transformers, datasets, jinja2, jmespath]

sides:
  after:
    about: the release whose pattern cannot run past the end of a call
    install: [trl==1.5.0]
    expect: fixed

stand_ins:
  - name: tokenizer
    detail: a byte-level vocabulary with Qwen3's chat template
  - name: reply
    detail: a fixed text in place of one that GRPO samples

cpu_only: only a tokenizer runs
