title: PEFT beam search crashes with one adapter per row
report: https://github.com/huggingface/peft/issues/2283

params:
  num_beams: 3
allowed:
  num_beams: {min: 1, max: 8}

signature:
  type: ValueError
  message: Length of `adapter_names` should be the same as the number of inputs
  file: peft/tuners/lora/layer.py
  function: _check_forward_args
checks:
  - each row matches a plain beam search under its adapter
control:
  num_beams: 1

preload:
  - transformers.models.llama.modeling_llama
  - peft

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-12-07
  under_test: [peft==0.14.0]
  requirements: [torch==2.8.0, transformers==4.49.0]

sides:
  after:
    about: the release that repeats the names for each beam
    install: [peft==0.15.0]
    expect: fixed
latest: [peft, transformers]

stand_ins:
  - name: adapters
    detail: two seeded random LoRA adapters
