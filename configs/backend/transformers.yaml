# Generation by transformers itself.
name: transformers
