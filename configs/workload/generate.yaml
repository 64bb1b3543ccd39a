# What `repro check generate` runs. Each key under `params` can be overridden and swept, and so can `model`.
model: llama
params:
  dtype: float32
  inputs: text
  pictures: 1 # or videos: the most that a row has
  num_beams: 1
  batch_size: 2
  prompt_tokens: 24
  new_tokens: 8
  truncation: none
  max_length: 16 # of a prompt, if it is truncated
  sliding_window: 12 # at scale=tiny and for text, a model's windows are cut to this; 0 keeps them
  layers: 0 # at scale=dummy; 0 keeps them all
allowed:
  dtype: [float32, bfloat16, float16]
  inputs: [text, image, video]
  num_beams: {min: 1, max: 100}
  batch_size: {min: 1}
  prompt_tokens: {min: 2}
  new_tokens: {min: 1}
  truncation: [none, left, right]
  max_length: {min: 1}
  pictures: {min: 1}
  sliding_window: {min: 0}
  layers: {min: 0}
# By backend. `--before` and `--with` win over these. Every side keeps the releases that `before` got,
# where they fit. An engine names its own torch.
requirements:
  transformers: [transformers, torch==2.8.0, torchvision, pillow]
  swift: [ms-swift>=3.8, transformers, torch==2.8.0, torchvision, pillow, qwen-vl-utils]
  vllm: [vllm>=0.7.3, transformers, torch, torchvision, pillow, setuptools]
  sglang: [sglang>=0.5.5, transformers, torch, torchvision, pillow]
preload: [torch, torch._dynamo]
variables:
  USE_HUB_KERNELS: "0" # some architectures would look for one
