defaults:
  - backend: vllm

title: vLLM's pythonic tool parser hangs on a malformed reply
report: https://github.com/vllm-project/vllm/issues/18304

params:
  calls: 12
allowed:
  calls: {min: 1, max: 20}

signature:
  hang: [extract_tool_calls]
checks:
  - a malformed reply comes back as text
  - a whole reply gives every call
control:
  calls: 1
timeout: 8

preload: [torch, vllm.entrypoints.openai.tool_parsers]

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-05-28
  under_test: [vllm==0.8.5.post1]
  no_deps: [vllm] # it declares another torch and kernels, which its parsers do not use
  requirements:
    - torch==2.8.0
    - transformers
    # What `import vllm` needs.
    - aiohttp
    - blake3
    - cachetools
    - cloudpickle
    - fastapi
    - msgspec
    - openai
    - partial-json-parser
    - pillow
    - psutil
    - py-cpuinfo
    - pyzmq

sides:
  after:
    about: the release that matches with the regex package
    install: [vllm==0.9.0]
    expect: fixed

engine_on_cpu: true # or vLLM would load its kernels on a machine with a GPU
stand_ins:
  - name: reply
    detail: a fixed text, given to the server's parser

cpu_only: only a parser runs
