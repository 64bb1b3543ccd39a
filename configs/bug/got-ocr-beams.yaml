defaults:
  - model: got-ocr2
  - backend: swift

title: GOT-OCR2 with beam search in ms-swift
report: https://github.com/modelscope/ms-swift/issues/7789

params:
  num_beams: 5
  repetition_penalty: 1.08
  max_new_tokens: 16
  dtype: float32
allowed:
  model: [got-ocr2, got-ocr2-hf]
  num_beams: {min: 1, max: 12}
  repetition_penalty: {min: 1, max: 2}
  max_new_tokens: {min: 8, max: 4096}
  dtype: [float32, bfloat16, float16]

signature:
  type: RuntimeError
  message: mat1 and mat2 shapes cannot be multiplied
  through: transformers/models/qwen2/modeling_qwen2.py
checks:
  - the report's command matches transformers
  - other batches match transformers
  - answers that stop early match transformers
control:
  num_beams: 1

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-01-18
  under_test: [ms-swift==3.8.3]
  no_deps: [ms-swift] # it declares an older transformers than the report ran
  requirements:
    - torch==2.8.0 # the report ran 2.9.0; this is the build that the catalog shares
    - torchvision==0.23.0
    - transformers==4.57.1
    - peft==0.17.1
    - datasets==3.6.0
    - modelscope
    - dacite
    - einops
    - pydantic
    - tiktoken # this and the next are for the published checkpoint's own code
    - verovio
variables:
  USE_HF: "1" # or ms-swift turns to ModelScope, where HF_HUB_OFFLINE does not hold
preload: [torch, torchvision, transformers.models.qwen2.modeling_qwen2, peft, datasets]

latest: [ms-swift]
on_latest:
  environment: # with the newest transformers, peft and datasets that it declares
    no_deps: []
    requirements: [torch==2.8.0, torchvision==0.23.0, verovio]

sides:
  tiled:
    about: repeat the whole list of images, and forget old stop flags
    patch: tiled.patch
    expect: masked
  after:
    about: repeat each image for its beams, and forget old stop flags
    patch: fix.patch
    expect: fixed

stand_ins:
  - name: checkpoint
    detail: seeded random models of one or two layers, with random LoRA adapters and a word-level tokenizer
  - name: model class
    detail: ours, for the checkpoint's remote code; like it, it zips rows with images
    in_the_cause: true

variants:
  - when: {model: got-ocr2-hf}
    set:
      stand_ins:
        - name: checkpoint
          detail: seeded random models of one or two layers, with random LoRA adapters and a word-level tokenizer
  - when: {scale: full}
    set:
      gpus: 1
      timeout: 7200
      stand_ins:
        - name: adapter and pages
          detail: an untrained LoRA adapter and drawn pages, as the report's are private
        - name: cache attributes
          detail: seen_tokens and get_max_length are put back on transformers' Cache for the authors' class
      params: {max_new_tokens: 4096, dtype: bfloat16}
