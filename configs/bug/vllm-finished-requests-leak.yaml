defaults:
  - backend: vllm

title: vLLM's finished requests keep their images with prefix caching
report: https://github.com/vllm-project/vllm/issues/28726

params:
  prefix_caching: true

signature:
  leak: true
checks:
  - the cache serves the blocks that were seen before
control:
  prefix_caching: false
leak_seconds: 1

preload: [torch, vllm.v1.request, vllm.v1.core.kv_cache_manager]

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-26
  under_test: [vllm==0.15.1]
  no_deps: [vllm] # it declares another torch and kernels, which its bookkeeping does not use
  requirements:
    - torch==2.8.0
    - transformers<5
    # What its requests and its cache import.
    - aiohttp
    - cachetools
    - cbor2
    - cloudpickle
    - diskcache
    - gguf
    - llguidance
    - mistral-common
    - msgspec
    - openai
    - openai-harmony
    - pillow
    - prometheus-client
    - psutil
    - py-cpuinfo
    - pybase64
    - pyzmq
    - xgrammar==0.1.29

sides:
  after:
    about: the release whose requests no longer refer to themselves
    install: [vllm==0.16.0]
    expect: fixed

engine_on_cpu: true # or vLLM would load its kernels on a machine with a GPU
stand_ins:
  - name: engine
    detail: the script takes each request through the KV cache's manager, and no model runs
  - name: garbage collector
    detail: off, in place of a server in which full collections are rare

cpu_only: only the cache's bookkeeping runs
