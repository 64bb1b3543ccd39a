"""What is followed from night to night, and how a shift in it is worded."""

from dataclasses import dataclass
from typing import Literal

from harness.model import MEMORY_NAMES
from harness.verdict.memory import MIN_BYTES

MIB = 1 << 20


@dataclass(frozen=True, eq=False)
class Quantity:
    kind: Literal["throughput", "memory"]
    title: str
    down: str
    up: str
    """Acceptances are stored under these two words."""
    is_cost: bool = False
    """Whether more is worse."""
    min_step: float = 0


THROUGHPUT = Quantity("throughput", "Throughput", "slower", "faster")
PEAKS = {
    of: Quantity("memory", f"Peak {name}", f"less {name}", f"more {name}", True, MIN_BYTES / MIB)
    for of, name in MEMORY_NAMES.items()
}
QUANTITIES = (THROUGHPUT, *PEAKS.values())
