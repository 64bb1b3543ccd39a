"""What `--trace` found, in words. Where it names no module, a note of the comparison says why."""

from harness.model import SideResult


def lines(side: SideResult) -> list[str]:
    found = side.divergence
    return [f"{found.module or 'the model itself'}: {found.detail}"] if found else []
