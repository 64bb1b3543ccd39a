"""What `--trace` found, in words."""

from harness.model import SideResult


def lines(side: SideResult) -> list[str]:
    return [f"{side.divergence.module}: {side.divergence.detail}"] if side.divergence else []
