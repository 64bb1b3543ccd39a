title: lm-eval turns a fractional --limit into the first task's count
report: https://github.com/EleutherAI/lm-evaluation-harness/issues/2324

command: |
  limit=${params.limit}
  seq 8 > short.txt
  seq 20 > long.txt
  lm_eval --model dummy --model_args model=dummy --include_path . --tasks long,short \
    --limit $limit --log_samples --output_path out
  for task in long short; do
    count=$(jq -s "if $limit < 1 then length * $limit | ceil else $limit | floor end" $task.txt)
    jq -r .doc.text out/dummy/samples_$task*.jsonl | diff <(seq $count) -
    jq -e ".[\"n-samples\"].$task.effective == $count" out/dummy/results_*.json
  done
params:
  limit: 0.25
allowed:
  limit: {min: 0.01, max: 8}

signature:
  check: diff <(seq $count) -
control:
  limit: 3.0

environment:
  python: ">=3.11,<3.13"
  as_of: 2024-09-19
  under_test: [lm-eval==0.4.4]
  requirements: [torch==2.8.0, pip] # lm-eval has torch run `pip list`

sides:
  after:
    about: the release that keeps a count for each task
    install: [lm-eval==0.4.5]
    expect: fixed
latest: [lm-eval]

stand_ins:
  - name: model
    detail: lm-eval's own dummy model
  - name: tasks
    detail: two local files of 8 and 20 numbers

cpu_only: no model runs
