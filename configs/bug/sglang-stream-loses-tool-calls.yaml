title: SGLang streams only the first of Qwen's tool calls
report: https://github.com/sgl-project/sglang/issues/18102

params:
  calls: 3
allowed:
  calls: {min: 1, max: 100}

signature:
  check: every call is announced
checks:
  - every call is announced
  - the pieces add up to the calls
  - the text holds no markup
control:
  calls: 1

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-24
  under_test: [sglang==0.5.9]
  no_deps: [sglang] # it declares torch and its kernels, which its parsers do not use
  requirements: [aiohttp, ipython, numpy, openai, orjson, partial-json-parser, pybase64, requests]

sides:
  after:
    about: the release that looks for the next opening tag
    install: [sglang==0.5.10]
    expect: fixed

stand_ins:
  - name: reply
    detail: a fixed text, fed to the server's parser in pieces

cpu_only: only a parser runs
