# What `repro check train` runs. Each key under `params` can be overridden and swept, and so can `model`.
model: llama
params:
  dtype: float32
  tuner: full
  batch_size: 2
  accumulation: 2 # batches in a step
  steps: 6 # three make an epoch
  resume_step: 2
  learning_rate: 1.0e-4
  lora_rank: 4
  sequence_tokens: 32 # of the longest row's text
  layers: 0 # at scale=dummy; 0 keeps them all
allowed:
  dtype: [float32, bfloat16]
  tuner: [full, lora]
  batch_size: {min: 1}
  accumulation: {min: 1}
  steps: {min: 1}
  resume_step: {min: 1}
  learning_rate: {min: 1.0e-6}
  lora_rank: {min: 1}
  sequence_tokens: {min: 16}
  layers: {min: 0}
# By backend. `--before` and `--with` win over these. Every side keeps the releases that `before` got,
# where they fit.
requirements:
  transformers: [transformers, accelerate, peft, torch==2.8.0, torchvision, pillow]
  swift: [ms-swift>=3.8, transformers, torch==2.8.0, torchvision, pillow, qwen-vl-utils]
preload: [torch, torch._dynamo]
variables:
  USE_HUB_KERNELS: "0" # some architectures would look for one
  TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD: "1" # or a Trainer older than this torch cannot read its own checkpoint
