title: AutoModelForCausalLM ignores dtype for a vision-language checkpoint
report: https://github.com/huggingface/transformers/issues/46459

params:
  dtype: float32
allowed:
  dtype: [float32, float16, bfloat16, auto]

signature:
  check: the weights have the requested dtype
checks:
  - the weights have the requested dtype
  - the weights are the checkpoint's
  - the model equals one loaded by its own class
control:
  dtype: auto

preload:
  - transformers.models.qwen3_5.modeling_qwen3_5
  - transformers.models.auto.modeling_auto

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-06-11
  under_test: [transformers==5.11.0]
  requirements: [torch==2.8.0, pillow]

sides:
  after:
    about: the release that passes the requested dtype on
    install: [transformers==5.12.0]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: checkpoint
    detail: a seeded random two-layer Qwen3.5 vision-language model, written with safetensors

cpu_only: the script loads the model on the CPU
