"""What `--prove` found of each hunk of a patch."""

from msgspec import Struct


class Hunk(Struct, frozen=True, kw_only=True):
    file: str
    line: int
    needed: bool
