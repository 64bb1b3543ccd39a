title: RWKV mixes the rows of a batch from the second new token on

workload: {name: generate, model: rwkv}
params:
  batch_size: 2

signature:
  check: a row alone equals the row in an unpadded batch
control:
  batch_size: 1

preload:
  - transformers.models.rwkv.modeling_rwkv

environment:
  python: ">=3.11,<3.13"
  under_test: [transformers==5.27.1]
  requirements: [torch==2.8.0, torchvision, pillow]

sides:
  after:
    about: give the last token's state its time axis
    patch: fix.patch
    expect: fixed
latest: [transformers]
