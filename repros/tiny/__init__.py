"""Small seeded models, tokenizers and images that stand in for checkpoints and data sets."""
