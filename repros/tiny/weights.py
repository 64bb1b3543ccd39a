"""Weights that do not depend on how a release initialises its models."""

import torch


def seeded(model: torch.nn.Module, seed: int, spread: float = 0.2) -> torch.nn.Module:
    """Redraw every matrix, widely enough that a wrong pixel or position shows in the logits."""
    generator = torch.Generator().manual_seed(seed)
    for name, weight in sorted(model.named_parameters()):
        if weight.ndim == 1 and name.endswith("weight"):
            weight.data.fill_(1.0)  # a norm's scale
        else:
            weight.data.copy_(spread * torch.randn(weight.shape, generator=generator))
    # On a GPU, TF32 convolutions would round by more than the checks allow.
    torch.backends.cudnn.allow_tf32 = False
    return model.eval().requires_grad_(False)
