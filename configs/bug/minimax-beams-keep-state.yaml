title: MiniMax's beams go on from another beam's linear attention state

workload: {name: generate, model: minimax}
params:
  num_beams: 3

signature:
  check: beam search equals a plain search
control:
  num_beams: 1

preload:
  - transformers.models.minimax.modeling_minimax

environment:
  python: ">=3.11,<3.13"
  under_test: [transformers==5.27.1]
  requirements: [torch==2.8.0, torchvision, pillow]

sides:
  after:
    about: reorder the linear attention state with the keys and values
    patch: fix.patch
    expect: fixed
latest: [transformers]
