title: RoBERTa generates with other positions than its forward pass uses

workload: {name: generate}
defaults:
  - model: roberta
allowed:
  model: {}

signature:
  check: cached equals uncached
checks:
  - cached equals uncached
  - a row alone equals the row in a padded batch
control:
  model: bert # whose positions start at 0

preload:
  - transformers.models.roberta.modeling_roberta

environment:
  python: ">=3.11,<3.13"
  under_test: [transformers==5.27.1]
  requirements: [torch==2.8.0, torchvision, pillow]

sides:
  after:
    about: start generate's positions after the padding index
    patch: fix.patch
    expect: fixed
latest: [transformers]
