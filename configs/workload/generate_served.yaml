# What `repro check generate --serve …` runs. Each key under `params` can be overridden and swept, and so can `model`.
model: auto # the name to ask the server for; auto is the one that it lists
params:
  concurrency: 1 # requests in flight
  requests: 2 # in a timed round, times `concurrency`
  prompt_tokens: 24
  new_tokens: 16
  route: auto # chat, unless the server refuses it
  reference: auto # the checkpoint that answers are held to: that of `model` if it is small, a folder, an id or none
  layers: 0 # of a --shrink at scale=dummy; 0 keeps them all
allowed:
  concurrency: {min: 1, max: 1000}
  requests: {min: 1}
  prompt_tokens: {min: 8}
  new_tokens: {min: 1}
  route: [auto, chat, completions]
  layers: {min: 0}
