title: lm-eval refuses every value of --cache_requests
report: https://github.com/EleutherAI/lm-evaluation-harness/pull/3588

command: |
  export LM_HARNESS_CACHE_PATH=cache
  for run in first second; do
    touch started
    lm-eval run --model dummy --model_args model=dummy --include_path . --tasks lines \
      --cache_requests true --log_samples --output_path $run
    jq -r .arguments.gen_args_0.arg_0 $run/dummy/samples_*.jsonl | diff prompts.txt -
    grep -rlFf prompts.txt cache
  done
  test -z "$(find cache -type f -newer started)"
  lm-eval run --model dummy --model_args model=dummy --include_path . --tasks lines --cache_requests refresh
  test -n "$(find cache -type f -newer started)"

signature:
  printed: "argument --cache_requests: invalid choice"
checks:
  - diff prompts.txt -
  - grep -rlFf prompts.txt cache
  - test -z "$(find cache -type f -newer started)"

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-14
  under_test: [lm-eval==0.4.11]
  requirements: [transformers]

sides:
  after:
    about: the release that checks the value before it converts it
    install: [lm-eval==0.4.12]
    expect: fixed
latest: [lm-eval]

stand_ins:
  - name: model
    detail: lm-eval's own dummy model
  - name: tokenizer
    detail: a one-word vocabulary, in a folder with the hub name that the dummy model loads
  - name: task
    detail: three prompts in a local file

cpu_only: no model runs
