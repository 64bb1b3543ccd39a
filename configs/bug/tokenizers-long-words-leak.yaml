title: Tokenizers keeps every long word that it encodes
report: https://github.com/huggingface/tokenizers/issues/1539

params:
  copies: 1000 # of a ten-digit number, in each text
allowed:
  copies: {min: 1, max: 100000}

signature:
  leak: true
checks:
  - the tokens equal a plain split
leak_seconds: 2

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-11-06
  under_test: [tokenizers==0.20.3]

sides:
  after:
    about: the release that caches only short words
    install: [tokenizers==0.21.0]
    expect: fixed
latest: [tokenizers<1] # 1.0 has no Tokenizer.encode

stand_ins:
  - name: tokenizer
    detail: a BPE of digits with one merge, and no pre-tokenizer

cpu_only: tokenizers has no GPU code
