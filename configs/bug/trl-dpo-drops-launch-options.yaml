title: trl dpo drops the options of accelerate launch
report: https://github.com/huggingface/trl/pull/5059

command: |
  run="--model_name_or_path small/llama --dataset_name pairs --use_cpu --max_steps 2 --learning_rate 0.01"
  run+=" --save_strategy no --report_to none"
  python -m trl.scripts.dpo $run --bf16 true --output_dir plain
  trl dpo $run --bf16 false --accelerate_config launch.yaml --output_dir file
  cmp plain/model.safetensors file/model.safetensors
  trl dpo $run --bf16 false --mixed_precision bf16 --output_dir flag
  cmp plain/model.safetensors flag/model.safetensors
shrink: [small/llama=llama]

signature:
  check: cmp plain/model.safetensors file/model.safetensors

environment:
  python: ">=3.11,<3.13"
  as_of: 2026-02-26
  under_test: [trl==0.28.0]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release that hands them on for every trainer
    install: [trl==0.29.0]
    expect: fixed
latest: [trl]

stand_ins:
  - name: data set
    detail: four pairs of a right and a wrong sum

cpu_only: the bug is in the launcher, and the check needs training that repeats bit for bit
