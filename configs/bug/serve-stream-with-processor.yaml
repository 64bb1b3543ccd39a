defaults:
  - model: tiny/gemma4

title: transformers serve cannot stream from a model with a processor
report: https://github.com/huggingface/transformers/issues/45406

serve: transformers serve --dtype float32 --host 127.0.0.1 --port $PORT
workload: {name: generate, prompt_tokens: 8, new_tokens: 8, route: chat}
allowed:
  model: {}
shrink: [tiny/gemma4=gemma4, tiny/llama=llama]

signature:
  type: AttributeError
  message: Processor' object has no attribute '_tokenizer'
  function: generate_streaming
control:
  model: tiny/llama

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-04-13
  under_test: ["transformers[serving]==5.5.3"]
  requirements: [torch==2.8.0, torchvision, pillow, requests]

sides:
  after:
    about: the release that takes the tokenizer from within the processor
    install: ["transformers[serving]==5.6.0"]
    expect: fixed
