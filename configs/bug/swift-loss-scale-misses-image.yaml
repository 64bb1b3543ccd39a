title: ms-swift's loss weights do not grow with an image's tokens
report: https://github.com/modelscope/ms-swift/pull/4922

params:
  images: 2
allowed:
  images: {min: 0, max: 8}

signature:
  check: there is a weight for each token
checks:
  - there is a weight for each token
  - each weight lies on its own text
  - each image has all its tokens
control:
  images: 0

variables:
  USE_HF: "1" # or ms-swift turns to ModelScope, where HF_HUB_OFFLINE does not hold
preload: [torch, torchvision, transformers.models.qwen2_vl.modeling_qwen2_vl, peft, datasets]

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-07-20
  under_test: [ms-swift==3.6.1]
  no_deps: [ms-swift, qwen-vl-utils] # a web UI, metrics, plots and a video decoder
  requirements:
    [torch==2.8.0, torchvision, transformers==4.52.4, peft==0.15.2, datasets==3.3.2, modelscope, dacite, einops, pydantic, qwen-vl-utils]

sides:
  after:
    about: the release that repeats a placeholder's weight with it
    install: [ms-swift==3.6.2]
    expect: fixed

cpu_only: it runs no model
