title: TRL's command line refuses --model_init_kwargs
report: https://github.com/huggingface/trl/pull/5230

command: |
  trl reward --model_name_or_path small/llama --dataset_name pairs --output_dir out \
    --use_cpu --bf16 false --max_steps 1 --save_strategy no --report_to none ${params.option}
  jq -e '.dtype == "bfloat16" and .num_hidden_layers == 1' out/config.json
shrink: [small/llama=llama]
params:
  option: >-
    --model_init_kwargs '{"dtype": "bfloat16", "num_hidden_layers": 1}'

signature:
  printed: "argument --model_init_kwargs.*: invalid dict value"
control:
  option: --config kwargs.yaml

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-26
  under_test: [trl==0.29.0]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that reads the option as JSON
    install: [trl==0.29.1]
    expect: fixed

stand_ins:
  - name: data set
    detail: four pairs of a right and a wrong sum

cpu_only: the bug is in the argument parser
