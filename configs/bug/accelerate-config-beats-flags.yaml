title: A config file overrides the flags of accelerate launch
report: https://github.com/huggingface/accelerate/pull/3409

command: |
  compiler=${params.compiler} mode=${params.mode}
  accelerate launch --config_file launch.yaml --dynamo_backend $compiler --dynamo_mode $mode \
    --no_python printenv ACCELERATE_DYNAMO_{BACKEND,MODE,USE_FULLGRAPH} | tee settings.txt
  grep -ix $compiler settings.txt
  grep -x $mode settings.txt
  grep -x True settings.txt
  steps=${params.steps}
  python steps.py --config_file deepspeed.yaml --gradient_accumulation_steps $steps train.py > steps.txt
  grep -x $steps steps.txt
params:
  steps: 4
  compiler: eager
  mode: default
allowed:
  compiler: [eager, aot_eager, inductor]
  mode: [default, reduce-overhead, max-autotune]

signature:
  check: grep -ix $compiler settings.txt
checks:
  - grep -ix $compiler settings.txt
  - grep -x $mode settings.txt
  - grep -x True settings.txt
  - grep -x $steps steps.txt
control:
  steps: 1
  compiler: inductor
  mode: max-autotune

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-02-24
  under_test: [accelerate==1.4.0]
  requirements: [torch==2.8.0, pytest] # the command line of 1.5.0 imports pytest

sides:
  after:
    about: the release that remembers which flags were given
    install: [accelerate==1.5.0]
    expect: fixed
latest: [accelerate]

stand_ins:
  - name: program
    detail: printenv, which shows the settings that a training script would get
  - name: section
    detail: the launch has dynamo_config; the report's deepspeed_config is read by the launcher's code, and not launched

cpu_only: the launcher only reads its options
