defaults:
  - model: qwen2-vl
  - backend: vllm

title: Qwen2-VL on MMMU through lm-eval and vLLM
report: https://github.com/EleutherAI/lm-evaluation-harness/issues/2720

params:
  apply_chat_template: false
  max_images: 2 # 999 is lm-eval's default, as in the report's first command
  max_model_len: 8192
  batch_size: 4
  dtype: float32
allowed:
  backend: [vllm, transformers]
  apply_chat_template: [false, true]
  max_images: {min: 1, max: 999}
  max_model_len: {min: 512, max: 32768}
  batch_size: {min: 1, max: 1024}
  dtype: [float32, float16, bfloat16]

signature:
  type: AssertionError
  file: vllm/model_executor/models/qwen2_vl.py
  function: _expand_pad_tokens
checks:
  - prompt tokens match transformers
  - generated tokens match transformers
  - log-probabilities match transformers
  - each question gets its own whole answer
control:
  apply_chat_template: true

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-03-10
  under_test: [lm-eval==0.4.8, vllm==0.6.4.post1]
  no_deps: [vllm] # it declares outlines, which needs a release of pyairports that is gone
  requirements:
    - torch==2.5.1
    - torchvision==0.20.1
    - transformers==4.46.3
    - datasets==3.3.2
    # What vLLM's offline engine imports.
    - cloudpickle
    - compressed-tensors==0.8.0
    - einops
    - gguf==0.10.0
    - importlib-metadata
    - mistral-common
    - msgspec
    - numpy<2
    - openai
    - prometheus-client
    - py-cpuinfo
    - pyzmq
    - ray
    - sentencepiece
    - setuptools
    - uvloop
    # And on a GPU.
    - nvidia-ml-py
    - xformers==0.0.28.post3
preload:
  - torch
  - datasets
  - transformers.models.qwen2_vl.modeling_qwen2_vl
  - transformers.models.llava.modeling_llava
  - peft
  - evaluate
  - sklearn.metrics
  - vllm

sides:
  bare-pad:
    about: write the image token alone, as lm-eval's transformers back end does
    patch: bare-pad.patch
    expect: masked
  after:
    about: write the image token between its start and end markers
    patch: fix.patch
    expect: fixed

latest: [lm-eval, vllm]
on_latest:
  environment:
    requirements: [accelerate, ray] # for hf-multimodal, and imported by vllm-vlm
    no_deps: []
  signature:
    type: PromptUpdateMismatchError
    message: Failed to apply prompt replacement for mm_items\['image'\]
  preload:
    - torch
    - datasets
    - transformers.models.qwen2_vl.modeling_qwen2_vl
    - transformers.models.llava.modeling_llava
    - evaluate
    - sklearn.metrics
    - vllm.entrypoints.llm
  variables: {VLLM_ENABLE_V1_MULTIPROCESSING: "0"}

engine_on_cpu: true
stand_ins:
  - name: weights
    detail: each checkpoint attends more sharply than as built, and says only printable ASCII
  - name: data set
    detail: six questions with seeded pictures, as MMMU's subject Art
  - name: start-up
    detail: only MMMU's tasks are indexed, no machine report is made, and vLLM starts no process or TCP store

variants:
  - when: {scale: tiny}
    set:
      shrink: [Qwen/Qwen2-VL-7B-Instruct=qwen2_vl.json, llava-hf/llava-1.5-7b-hf=llava.json]
  - when: {scale: full}
    set:
      gpus: 2
      timeout: 14400
      stand_ins: []
      params: {dtype: float16, batch_size: 1}
