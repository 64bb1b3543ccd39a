"""Where a side's torch modules first give another output than those of `before`."""

from msgspec import Struct


class Divergence(Struct, frozen=True, kw_only=True):
    module: str
    """Its dotted name from `named_modules()`."""
    detail: str
