"""What a traced run shows of its torch modules, and where a side first differs from `before`."""

from typing import Literal

from msgspec import Struct

Inputs = Literal["equal", "rounded", "different", "unknown"]
"""How a module's inputs compare between two sides."""


class Sketch(Struct, frozen=True, gc=False):
    """A tensor in a few hundred bytes, to which each of its values contributes."""

    name: str
    """Of the argument or weight, or its place in what was returned."""
    dtype: str
    """Empty for an object that is no tensor."""
    shape: tuple[int, ...]
    sums: bytes = b""
    """Doubles: the values if they are few, or else sums of them under fixed random signs. Empty if unread."""
    norm: float = 0
    peak: float = 0
    nan: int = 0
    inf: int = 0
    negative_inf: int = 0
    masked: int = 0
    """How many values are -inf or so low that they mean it. Each counts as -1 in the sums, norm and peak."""


class Call(Struct, frozen=True, kw_only=True, gc=False):
    """Of a module."""

    pid: int
    number: int
    """Within its process."""
    within: tuple[int, ...] = ()
    """The numbers of the calls around it, outermost first. One without any is a step."""
    name: str
    type: str
    time: float
    """When it ended."""
    rank: int | None = None
    inputs: tuple[Sketch, ...] = ()
    weights: tuple[Sketch, ...] = ()
    """A few values of each of its own parameters and buffers."""
    outputs: tuple[Sketch, ...] = ()
    ending: Literal["returned", "raised", "unseen"] = "returned"

    @property
    def id(self) -> tuple[int, int]:
        return self.pid, self.number

    @property
    def step_id(self) -> tuple[int, int]:
        return self.pid, self.within[0] if self.within else self.number


class Trace(Struct, frozen=True):
    calls: tuple[Call, ...] = ()
    """Process by process, and in each in the order in which they ended."""
    is_cut: bool = False
    """The job went on after the room for its trace was used up."""


class Divergence(Struct, frozen=True, kw_only=True):
    module: str
    """Its dotted name from `named_modules()`, which is empty for the outermost model."""
    detail: str
    step: int = 1
    """Which call of the outermost module around it, from 1."""
    rank: int | None = None
    shape: tuple[int, ...] = ()
    before_shape: tuple[int, ...] = ()
    error: float | None = None
    """The norm of the difference over that of the output, where they have one shape."""
    inputs: Inputs = "unknown"
    is_certain: bool = True
    """If not, `detail` says what else could explain it."""
    on_control: bool = False
    differs: bool = True
    """If not, the module is named only for its NaN or infinity."""
    not_finite: str | None = None
    """The first module of this side that returned a NaN or an infinity."""
