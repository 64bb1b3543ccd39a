defaults:
  - model: llava-v1.6
  - backend: sglang

title: LLaVA images collide in SGLang's prefix cache
report: https://github.com/sgl-project/sglang/issues/273

params:
  images: colliding # whether the hashes of the two images give the same first placeholder id
  image_size: 500x400 # width and height, in pixels
  call: generate # choices is gen(choices=...)
  system_tokens: 34 # before the image
  question_tokens: 321 # after it
  radix_cache: true
  id_bits: 30 # the least that an image's id may have
  neighbours: false # whether to ask for the fix of the neighbouring bugs too
allowed:
  model: [llava-v1.6, llava-v1.5]
  images: [colliding, distinct, none]
  image_size: {pattern: '([6-9]\d|[1-9]\d\d)x([6-9]\d|[1-9]\d\d)'}
  call: [generate, choices]
  # With the largest image, the prompt still fits in 4096 tokens.
  system_tokens: {min: 0, max: 700}
  question_tokens: {min: 0, max: 400}
  radix_cache: [true, false]
  id_bits: {min: 0, max: 63}
  neighbours: [true, false]

signature:
  printed: 'RuntimeError in llava image encoding: The expanded size of the tensor'
checks:
  - keys and values match transformers
  - answers match transformers
  - a repeated image comes from the cache
control:
  images: distinct
  image_size: 600x60
  call: generate
  system_tokens: 34
  question_tokens: 20
  neighbours: false

environment:
  python: ">=3.11,<3.12"
  as_of: 2024-03-12
  under_test: [sglang==0.1.13]
  no_deps: [vllm] # it declares torch 2.1.2 and CUDA libraries, which only its kernels need
  requirements:
    - torch==2.8.0
    - vllm==0.3.3
    - transformers==4.38.2
    - outlines==0.0.30
    - numpy==1.26.4
    - pillow
    - prometheus-client
    - psutil
    - pyzmq
    - rpyc
    - sentencepiece
    - uvloop
preload:
  - torch
  - numba
  - transformers.models.clip.modeling_clip
  - transformers.models.llama.modeling_llama
  - transformers.models.llava.modeling_llava

sides:
  skip-image:
    about: leave out an image that is partly cached
    patch: skip-image.patch
    expect: masked
  after:
    about: give each image an id of its own, and fill in whatever part of it is not cached
    patch: [fix.patch, neighbours.patch]
    expect: fixed

cpu_only: the kernels of vllm 0.3.3 need torch 2.1.2, which only scale=full installs
stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer LLaVA with 16 tokens in its vocabulary
  - name: processes
    detail: one process; queues in memory replace ZeroMQ, calls replace HTTP, and no pool prepares the images
  - name: crowd
    detail: the 6,000 images that measure an id's width are neither resized nor normalised
  - name: device
    detail: tensors for "cuda" stay on the CPU, and Gloo replaces NCCL
    only_on: cpu
  - name: kernels
    detail: PyTorch attention for two Triton kernels, and vLLM's own PyTorch versions of three CUDA ones
    only_on: cpu

latest: [sglang]
on_latest:
  script: latest.py
  signature: {check: the cache tells images apart}
  checks:
    - answers match transformers
    - a repeated image comes from the cache
    - the cache tells images apart
  environment:
    no_deps: [sglang] # it declares a torch of its own and GPU kernels
    requirements: [torch==2.8.0, torchvision==0.23.0, transformers, aiohttp, blake3, compressed-tensors, einops, fastapi,
      gguf, ipython, meteorjson, msgspec, numpy, openai, orjson, partial-json-parser, pillow, prometheus-client, psutil, pybase64,
      python-multipart, pyzmq, requests, scipy, sentencepiece, setproctitle, uvicorn, uvloop, xgrammar, xxhash, zstandard, jsonschema, distro, dill, openai-harmony, tiktoken, interegular, python-dateutil, nvidia-ml-py, protobuf]
  preload: []
  engine_on_cpu: true
  stand_ins: []

variants:
  # The report's own case meets none of the neighbouring bugs.
  - when: {call: generate, system_tokens: 34, question_tokens: 321, neighbours: false}
    set:
      sides:
        after:
          about: give each image an id of its own
          patch: [fix.patch]
  - when: {scale: full}
    set:
      gpus: 1
      latest: []
      cpu_only: null
      stand_ins:
        - name: checkpoint
          detail: for llava-v1.6, a repackaging of the report's, whose own config this release cannot load
        - name: processes
          detail: one process; queues in memory replace ZeroMQ, calls replace HTTP, and no pool prepares the images
        - name: crowd
          detail: the 6,000 images that measure an id's width are neither resized nor normalised
      timeout: 3600
      locks: locks/full
      environment:
        no_deps: []
        requirements:
          - torch==2.1.2
          - vllm==0.3.3
          - transformers==4.38.2
          - outlines==0.0.30
          - numpy==1.26.4
          - accelerate # loads the reference straight onto the GPU
          - pillow
          - protobuf # converts a SentencePiece tokenizer
          - pyzmq
          - rpyc
          - setuptools # Triton builds its launchers with it
          - uvloop
