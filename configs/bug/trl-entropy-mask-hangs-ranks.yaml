title: GRPO's entropy mask hangs when one rank has only padding
report: https://github.com/huggingface/trl/pull/4041

params:
  tokens: 0 # that the last rank has left after masking
allowed:
  tokens: {min: 0, max: 16}

signature:
  hang: [all_gather, barrier]
checks:
  - the mask keeps the top entropies of all ranks
control:
  tokens: 3
timeout: 8

preload:
  - transformers.trainer
  - transformers.models.llama.modeling_llama
  - transformers.models.auto.processing_auto
  - datasets

environment:
  python: ">=3.11,<3.13"
  as_of: 2025-09-11
  under_test: [trl==0.23.0]
  requirements: [torch==2.8.0]

sides:
  after:
    about: the release in which every rank joins the gather
    install: [trl==0.23.1]
    expect: fixed
latest: [trl]

stand_ins:
  - name: training step
    detail: seeded entropies in place of a model's, and a barrier in place of the rest of the step
  - name: ranks
    detail: two forked processes on Gloo in place of GPUs on NCCL

cpu_only: its ranks talk through Gloo
