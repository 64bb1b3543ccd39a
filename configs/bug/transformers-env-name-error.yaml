title: The transformers command crashes without the serving packages
report: https://github.com/huggingface/transformers/issues/43576

command: |
  transformers env | grep -F "Python version: $(python -V | cut -d ' ' -f 2)"
  transformers --help | grep -E '^\W*serve '

signature:
  type: NameError
  message: name 'TypeAdapter' is not defined
  file: transformers/cli/serve.py

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-01-29
  under_test: [transformers==5.0.0]

sides:
  after:
    about: the release that no longer evaluates the server's annotations
    install: [transformers==5.3.0]
    expect: fixed
latest: [transformers]

cpu_only: it runs no model
