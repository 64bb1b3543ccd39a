"""The parts of `generate`: prompts, a plain forward pass as the reference, backends and checks."""
