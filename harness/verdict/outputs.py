"""Do two runs give the same outputs?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from harness.model import BEFORE, Output, OutputChange, Run, Scenario, Side

# Relative. Each allows for another order of additions, and for no other result.
_TOLERANCES = {"float64": 1e-9, "float32": 5e-5, "float16": 4e-3, "bfloat16": 3e-2}
_OF_SHORTER_FLOATS = 0.25
_MASK = 1e4  # a larger value is a mask or a count, and says nothing of how the others are rounded
EMPTY = "it is empty"

Outputs = Mapping[str, Mapping[str, Output]]
"""By the file that a run's record names, and then by name."""
_Recorded = tuple[Run, Mapping[str, Output]]


def changes_of(side: Side, on_control: bool, runs: Sequence[Run], outputs: Outputs) -> list[OutputChange]:
    judged = [run for run in runs if run.control == on_control and run.purpose != "timing"]
    before, own = (
        [(run, outputs.get(run.outputs or "", {})) for run in judged if run.side == name]
        for name in (BEFORE, side.name)
    )
    return [] if side.name == BEFORE else list(_changes(before, own))


def must_stay(scenario: Scenario, side: Side, on_control: bool, runs: Sequence[Run]) -> bool:
    """Whether the outputs of `before` count as right. The fix of a failure may change them."""
    before = [run for run in runs if (run.side, run.control) == (BEFORE, on_control)]
    is_right = on_control or side.expect == "unaffected" or scenario.config.ailment is not None
    return is_right and scenario.is_comparable(side) and all(run.outcome == "pass" for run in before)


def _changes(before: Sequence[_Recorded], side: Sequence[_Recorded]) -> Iterator[OutputChange]:
    """An output that only one of them has is no change if the other failed before it came to it."""
    if not (before and side):
        return
    first, *again = before
    for name in dict.fromkeys(name for _, outputs in (*before, *side) for name in outputs):
        found = [_between(first, run, name) for run in side]
        if all(each is None for each in found):
            continue
        forms = {_form(outputs.get(name)) for _, outputs in before}
        is_alike = all(_form(outputs.get(name)) in forms for run, outputs in side if run.outcome == "pass")
        own = next(filter(None, (_between(first, run, name) for run in again)), None)
        if own and (is_alike or not any(found)):
            yield OutputChange(name, "unsteady", f"before differs from itself: {own}")
        elif any(found):
            yield OutputChange(name, "differs", next(filter(None, found)))
        else:
            yield OutputChange(name, "same", _coverage(first[1][name]))


def difference(old: Output, new: Output) -> str:
    """In words; empty if there is none."""
    if old.dtype != new.dtype and not (_is_plain_number(old) and _is_plain_number(new)):
        return f"it is {new.dtype}, and was {old.dtype}"
    if old.dtype in ("text", "bytes"):
        return "" if old.digest == new.digest else _in_text(old.text, new.text)
    is_sequence = len(old.shape) == len(new.shape) == 1 and old.dtype == new.dtype == "int"
    if old.shape != new.shape and not (is_sequence and old.stride == new.stride == 1):
        return f"its shape is {list(new.shape)}, and was {list(old.shape)}"
    if old.dtype == new.dtype == "int":
        return "" if old.digest == new.digest else _in_tokens(old, new)
    return _in_floats(old, new)


def _between(old: _Recorded, new: _Recorded, name: str) -> str | None:
    """None if they cannot be compared."""
    one, other = old[1].get(name), new[1].get(name)
    if one and other:
        return difference(one, other)
    if one and new[0].outcome == "pass":
        return "it is missing"
    return "before did not give it" if other and old[0].outcome == "pass" else None


def _form(output: Output | None) -> object:
    """What chance does not change in an unsteady output."""
    if not output:
        return None
    shape = output.shape if output.dtype != "int" else bool(output.values)
    return output.dtype, shape, bool(output.text), any(isinstance(each, str) for each in output.values)


def _is_plain_number(output: Output) -> bool:
    return output.dtype in ("int", "float")


def _coverage(output: Output) -> str:
    if not (output.text.strip() or output.values or output.dtype == "bytes"):
        return EMPTY
    return f"in a sample of one value in {output.stride}" if output.stride > 1 and not output.digest else ""


def _in_text(old: str, new: str) -> str:
    if old == new:
        return "it differs beyond the part that is kept" if old else "its bytes differ"
    at = next(at for at, (one, other) in enumerate(zip_longest(old, new)) if one != other)
    line, start = old.count("\n", 0, at) + 1, max(at - 20, old.rfind("\n", 0, at) + 1)
    return f"line {line} has {new[start : at + 40]!r}, and had {old[start : at + 40]!r}"


def _in_tokens(old: Output, new: Output) -> str:
    for at, (one, other) in enumerate(zip_longest(old.values, new.values, fillvalue="the end")):
        if one != other:
            where = f"token {_index(at, old)}" if old.shape else "it"
            return f"{where} is {other}, and was {one}"
    return "it differs outside the sample that is kept"


def _in_floats(old: Output, new: Output) -> str:
    name = "float32" if _is_plain_number(old) else old.dtype  # a Python float was most often a tensor's
    tolerance = _TOLERANCES.get(name, _OF_SHORTER_FLOATS)
    pairs = [(float(one), float(other)) for one, other in zip(old.values, new.values, strict=True)]
    # A value near zero has the rounding error of the larger ones that it was computed from.
    sizes = sorted(abs(one) for one, _ in pairs if 0 < abs(one) < _MASK) or [1.0]
    usual, most = sizes[len(sizes) // 4], 0.5 if "int" in (old.dtype, new.dtype) else math.inf
    errors = []
    for at, (one, other) in enumerate(pairs):
        if not (math.isfinite(one) and math.isfinite(other)):
            if str(one) != str(other):
                return f"value {_index(at, old)} is {other}, and was {one}"
        elif abs(other - one) > (allowed := min(tolerance * (abs(one) + usual), most)):
            errors.append((abs(other - one), allowed, at))
    if not errors:
        return ""
    error, allowed, at = max(errors)
    where = f" at {_index(at, old)}" if old.shape else ""
    return f"the largest error is {error:.3g}{where}, where {name} allows {allowed:.2g}"


def _index(at: int, output: Output) -> str:
    flat, index = at * output.stride, list[int]()
    for size in reversed(output.shape[1:]):
        flat, within = divmod(flat, size)
        index.insert(0, within)
    return str([flat, *index]) if index else str(flat)
