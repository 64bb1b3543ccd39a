"""The parts of `generate`: prompts, a plain forward pass as the reference, backends and checks."""


class NotPromised(Exception):
    """By this architecture or backend, or in this dtype."""
