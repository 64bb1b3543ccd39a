defaults:
  - model: qwen3-vl-fp8
  - backend: vllm

title: Weight sync into an FP8 Qwen3-VL rollout engine
report: https://github.com/modelscope/ms-swift/issues/8086

params:
  fp8_recipe: delayed # the trainer sends bfloat16; with blockwise, FP8 values and their scales
  sleep_level: 2 # at 2 the engine discards its weights between steps
allowed:
  model: [qwen3-vl-fp8, qwen3-vl]
  fp8_recipe: [delayed, blockwise]
  sleep_level: [0, 1, 2]

signature:
  type: AssertionError
  message: 'Attempted to load weight \(torch\.Size\(\[\d+, \d+\]\)\) into parameter'
  file: vllm/model_executor/model_loader/weight_utils.py
  function: default_weight_loader
checks:
  - projections compute with the trainer's weights
  - other tensors equal the trainer's
  - the engine keeps the checkpoint's precision
  - weights stay where CUDA graphs read them
control:
  model: qwen3-vl
  fp8_recipe: delayed

# Not vllm or swift: vLLM's modules bind the platform as they are imported.
variables: # without these, glibc gives large tensors back to the kernel, or does not, as luck has it
  MALLOC_MMAP_THRESHOLD_: "1000000000"
  MALLOC_TRIM_THRESHOLD_: "1000000000"
preload:
  - transformers.models.qwen3_vl.modeling_qwen3_vl
  - transformers.models.auto.modeling_auto
  - transformers.trainer
  - datasets
  - peft

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-24
  under_test: [vllm==0.11.0, ms-swift==3.12.5]
  no_deps: [ms-swift] # it declares a web UI and cloud clients, which the sync does not use
  requirements:
    - torch==2.8.0
    - transformers==4.57.6
    - accelerate
    - addict
    - dacite
    - datasets==3.6.0
    - json-repair
    - modelscope
    - peft
    - trl==0.24.0

latest: [vllm, ms-swift]
on_latest:
  environment: # with vLLM's own torch, and the newest transformers that both declare
    no_deps: []
    requirements: []
  signature: # the sync no longer raises, but still casts the weights to FP8 without scales
    check: projections compute with the trainer's weights
  stand_ins:
    - name: checkpoint
      detail: a seeded random one-layer Qwen3-VL whose attention has the report's widths
    - name: Megatron
      detail: mocked, as is mcore-bridge, which exports seeded random weights; --cp_comm_type is parsed as a string
    - name: engine
      detail: vLLM's model and loader, without its scheduler and worker; sleep level 2 zeroes the parameters
    - name: GPU
      detail: a vLLM platform that keeps tensors on the CPU and poses as an H100 and an L40, without DeepGEMM and Marlin
      only_on: cpu
    - name: FP8 kernels
      detail: the CUTLASS and Triton products and one quantiser, in plain torch
      only_on: cpu

sides:
  keep-loaders:
    about: keep the parameters that know how to load a shard
    patch: keep-loaders.patch
    expect: masked
  after:
    about: keep them, and quantise what arrives unquantised
    patch: fix.patch
    expect: fixed

stand_ins:
  - name: checkpoint
    detail: a seeded random one-layer Qwen3-VL whose attention has the report's widths
  - name: Megatron
    detail: mocked; the bridge exports seeded random weights in place of trained ones
  - name: engine
    detail: vLLM's model and loader, without its scheduler and worker; sleep level 2 zeroes the parameters
  - name: GPU
    detail: a vLLM platform that keeps tensors on the CPU and poses as an H100 and an L40
    only_on: cpu
  - name: FP8 kernels
    detail: the CUTLASS and Triton block products and two quantisers, in plain torch
    only_on: cpu

variants:
  - when: {scale: full}
    set:
      script: full.py
      latest: [] # checked_trainer.py and full.py are written for ms-swift 3
      gpus: 4
      timeout: 7200
      preload: []
      control: {model.path: Qwen/Qwen3-VL-4B-Instruct} # model.path= names the FP8 copy alone
      stand_ins:
        - name: data
          detail: generated pictures and ms-swift's repetition reward, for the report's private ones
  - when: {scale: full, env: pinned}
    set:
      skip: Megatron-LM, Transformer Engine and flash-attn are built from source; use env=host
