title: transformers serve leaves earlier tool calls out of the prompt
report: https://github.com/huggingface/transformers/pull/45418

serve: transformers serve --dtype float32 --host 127.0.0.1 --port $PORT
params:
  calls: 2 # in the chat so far
allowed:
  calls: {min: 0, max: 8}

signature:
  check: the prompt is as long as the whole chat
checks:
  - the prompt is as long as the whole chat
  - the answer is the model's to the whole chat
control:
  calls: 0

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-04-13
  under_test: ["transformers[serving]==5.5.3"]
  requirements: [torch==2.8.0, torchvision, pillow, requests]

sides:
  after:
    about: the release that hands both fields to the template
    install: ["transformers[serving]==5.6.0"]
    expect: fixed
latest: [transformers]

stand_ins:
  - name: chat template
    detail: a short one that writes each call with its id, and each result with the id that it answers
