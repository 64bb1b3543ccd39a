defaults:
  - model: qwen2-vl
  - backend: verl

title: Qwen2-VL rope index with left truncation
report: https://github.com/volcengine/verl/issues/856

params:
  truncation: left
  max_prompt_length: 4096
  images: 84x60+18x20 # each image's height and width, in tokens
  dtype: float32
allowed:
  truncation: [left, right, error]
  max_prompt_length: {min: 1, max: 32768}
  images: {pattern: '[1-9]\d{0,2}x[1-9]\d{0,2}(\+[1-9]\d{0,2}x[1-9]\d{0,2})*'}
  dtype: [float32, bfloat16, float16]

signature:
  type: RuntimeError
  message: 'shape mismatch: value tensor of shape \[3, \d+\] cannot be broadcast'
  file: verl/models/transformers/qwen2_vl.py
  function: get_rope_index
checks:
  - image tokens match their grids
  - the prompt loses only what does not fit
  - positions match transformers
  - the rollout gets the same prompt
  - logits match transformers
control:
  images: 18x20
  max_prompt_length: 512

preload:
  - transformers.models.qwen2_vl.modeling_qwen2_vl
  - transformers.models.qwen2_vl.processing_qwen2_vl
  - transformers.models.qwen2_vl.image_processing_qwen2_vl
  - transformers.models.qwen2.tokenization_qwen2_fast
  - transformers.models.auto.modeling_auto
  - transformers.models.auto.processing_auto
  - torchdata.stateful_dataloader
  - tensordict
  - ray
  - omegaconf
  - pandas
  - pyarrow.parquet
  - pyarrow.dataset
  - PIL.PngImagePlugin
variables: # without these, glibc gives each image's arrays back to the kernel and faults them in again
  MALLOC_MMAP_THRESHOLD_: "1000000000"
  MALLOC_TRIM_THRESHOLD_: "1000000000"

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-04-03
  under_test: [verl==0.3.0.post1]
  no_deps: [verl] # it declares vLLM and flash-attn, which its dataset does not use
  requirements:
    - torch==2.8.0
    - transformers==4.49.0
    - tensordict==0.6.2
    - torchdata==0.11.0
    - ray # imported by verl, never started
    - omegaconf
    - pandas
    - pyarrow
    - pillow

sides:
  proposed:
    about: the report's slice of the positions
    patch: proposed.patch
    expect: masked
  after:
    about: cut between images, and keep all three rows of positions
    patch: fix.patch
    expect: fixed

latest: [verl]
on_latest:
  signature: # the report's prompt still ends in an error: verl's refusal, or without that the report's own
    message: 'Multimodal prompt produced \d+ tokens, exceeding|shape mismatch: value tensor of shape \[3, \d+\]'
    through: verl/experimental/agent_loop/agent_loop.py
  environment:
    no_deps: [] # verl now declares no engine, and it bounds transformers
    requirements:
      - torch==2.8.0
      - torchvision==0.23.0
      - datasets>=4 # unbounded, it can resolve to a release of 2021
      - qwen-vl-utils
      - cachetools
      - fastapi
      - uvicorn
  preload: [torch, ray, datasets, tensordict, transformers.models.qwen2_vl.modeling_qwen2_vl]
  stand_ins:
    - name: rollout server
      detail: keeps each request and answers with one token

variants:
  # Narrower than the builder's own Qwen2-VL, and with a faster rope, so that wrong positions move the logits.
  - when: {scale: tiny}
    set: {shrink: [Qwen/Qwen2-VL-7B-Instruct=narrow.json]}
  # The report names no checkpoint or GPU count; the crash is in the dataset, before any GPU is used.
  - when: {scale: full}
    set: {gpus: 1, params: {dtype: bfloat16}, timeout: 3600}
  - when: {scale: dummy}
    set: {gpus: 0}
