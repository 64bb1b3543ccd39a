"""What `--prove` found, in words."""

from harness.model import SideResult


def lines(side: SideResult) -> list[str]:
    return [f"{each.file}:{each.line} {'is needed' if each.needed else 'is untested'}" for each in side.hunks]
