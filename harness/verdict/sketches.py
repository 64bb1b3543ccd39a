"""Do two tensors differ, and by more than rounding? Only their sketches are known."""

import math
from array import array
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Literal, NamedTuple

from harness.model import Sketch

# Of the norm. Each allows for the arithmetic of one module, done in another order.
_ROUNDING = {"float64": 1e-11, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.2e-2}
_OF_SHORTER_FLOATS = 0.2
_OF_SUMMING = 1e-13  # the sketch's own
_OUTLIER = 10


class Difference(NamedTuple):
    kind: Literal["none", "unread", "rounding", "dtype", "layout", "shape", "values"]
    old: Sketch
    new: Sketch
    error: float | None = None
    words: str = ""

    @property
    def is_real(self) -> bool:
        return self.kind in ("dtype", "layout", "shape", "values")

    @property
    def noise(self) -> float:
        """What rounding has done to it."""
        return (self.error or 0) if self.kind in ("rounding", "dtype", "layout") else 0

    @property
    def gap(self) -> float:
        """The norm of the difference."""
        return (self.error or 0) * max(self.old.norm, self.new.norm)


def is_float(sketch: Sketch) -> bool:
    return "float" in sketch.dtype or "complex" in sketch.dtype


def rounding_of(sketches: Iterable[Sketch]) -> float:
    """That of the shortest float among them."""
    dtypes = {"float32" if "complex" in each.dtype else each.dtype for each in sketches if is_float(each)}
    return max((_ROUNDING.get(dtype, _OF_SHORTER_FLOATS) for dtype in dtypes), default=0)


def differences(old: Sequence[Sketch], new: Sequence[Sketch], allowed: float) -> list[Difference]:
    """Of those that both have. Releases add items to tuples, take the tuple away, and rename arguments."""
    olds = {each.name: each for each in old}
    is_alike = list(olds) == [each.name for each in new]
    pairs = [
        (olds[each.name], each)
        for each in new
        if each.name in olds and (is_alike or each.name[:1] != "[" or each.shape == olds[each.name].shape)
    ]
    if old and new and not any(one is old[0] or other is new[0] for one, other in pairs):
        pairs.insert(0, (old[0], new[0]))
    return [difference(one, other, allowed) for one, other in pairs]


def difference(old: Sketch, new: Sketch, allowed: float) -> Difference:
    """`allowed` is the relative error that rounding explains."""
    reshaped = f"has the shape {list(new.shape)}, and had {list(old.shape)}"
    if old.dtype and new.dtype and math.prod(old.shape) != math.prod(new.shape):
        return Difference("shape", old, new, None, reshaped)
    if not (old.sums and len(old.sums) == len(new.sums)):
        return Difference("unread", old, new)
    error, words = _in_values(old, new, allowed if is_float(old) or is_float(new) else 0)
    if words and [size for size in old.shape if size != 1] != [size for size in new.shape if size != 1]:
        return Difference("shape", old, new, None, reshaped)
    if words:
        return Difference("values", old, new, error, words)
    if old.dtype != new.dtype and (is_float(old) or is_float(new)):
        return Difference("dtype", old, new, error, f"is {new.dtype}, and was {old.dtype}")
    if old.shape != new.shape:  # the same values, which may yet be broadcast in another way
        return Difference("layout", old, new, error, reshaped)
    return Difference("rounding" if error > _OF_SUMMING else "none", old, new, error)


def not_finite(sketch: Sketch, with_masks: bool = True) -> str:
    counts = {"NaN": sketch.nan, "inf": sketch.inf, "-inf": sketch.negative_inf if with_masks else 0}
    return " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def is_spoilt(sketch: Sketch) -> bool:
    """Whether it holds a NaN or an infinity, and is no mask of only -inf and 0."""
    is_mask = sketch.masked < math.prod(sketch.shape) and math.isclose(sketch.norm**2, sketch.masked)
    return bool(sketch.nan or sketch.inf or (sketch.negative_inf and not is_mask))


def _in_values(old: Sketch, new: Sketch, allowed: float) -> tuple[float, str]:
    """The relative error, and words for it unless rounding explains it."""
    is_as_finite = (old.nan, old.inf, old.masked) == (new.nan, new.inf, new.masked)
    if old.sums == new.sums and is_as_finite:
        return 0, ""
    olds, news = array("d", old.sums), array("d", new.sums)
    gaps = [abs(one - other) for one, other in zip(olds, news, strict=True)]
    error, widest = math.hypot(*gaps) / (max(old.norm, new.norm) or 1), max(gaps)
    # Rounding moves all sums alike, so one that stands out holds a value that is wrong.
    stands_out = widest > _OUTLIER * median(gaps) + allowed * max(old.peak, new.peak)
    if is_as_finite and error <= allowed and not stands_out:
        return error, ""
    if not_finite(old) != not_finite(new):
        return error, f"holds {not_finite(new) or 'only finite values'}, and held {not_finite(old) or 'none'}"
    if len(gaps) == math.prod(new.shape):
        at = gaps.index(widest)
        example = f"value {at} is {news[at]:.7g}, and was {olds[at]:.7g}"
        return error, f"differs by {error:.2g} of its norm ({example})" if allowed else f"differs ({example})"
    if stands_out:
        return error, f"differs in a few values, by about {widest:.2g}"
    return error, f"differs by {error:.2g} of its norm" if allowed else "holds other whole numbers"
