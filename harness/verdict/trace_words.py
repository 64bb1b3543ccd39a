"""What two traces show, in words."""

from collections.abc import Iterator, Sequence

from harness.model import BEFORE, Call, Sketch, Trace
from harness.verdict.contrast import Contrast
from harness.verdict.pairing import PairedStep, Step, step_around
from harness.verdict.sketches import Difference, differences, not_finite

SIDE = "this side"


def account(found: Contrast, difference: Difference) -> Iterator[str]:
    shape = "" if difference.kind in ("shape", "layout") else f" {list(difference.new.shape)}"
    yield f"{step_of(found)}, its {_called('output', difference.new)}{shape} {difference.words}"
    yield _inputs(found)
    if changed := found.changed_input:
        yield f"so the cause lies {_origin(found, changed)}"
    for each in found.weights[:1]:
        yield f"its {each.new.name} {'differs' if each.kind == 'values' else each.words}"
    if module(found.old) != module(found.new):
        yield f"it is compared with {module(found.old)} of {BEFORE}"


def agreement(
    before: Trace, side: Trace, compared: Sequence[Contrast], undone: Sequence[Call]
) -> Iterator[str]:
    """What it covers that no module is named, and what it does not."""
    read = [each for each in compared if any(output.kind != "unread" for output in each.outputs)]
    yield f"no module differed in {_calls(len(read))}" if read else "no output of a module could be compared"
    if noise := max((each.noise for each in read), default=0):
        yield rounding(read, noise)
    for call in undone[:1]:
        yield f"{module(call)} gives its output in another form, with no effect on the module around it"
    if before.is_cut or side.is_cut:
        yield f"compared only the first {_calls(len(read))}, as a trace is of bounded size"
        return
    # The innermost of those that raised, or else the step that was never seen to end.
    stopped = sorted(
        (each for each in compared if each.old.ending != each.new.ending),
        key=lambda each: -len(each.new.within),
    )
    for each in stopped[:1]:
        name, call, trace = (
            (BEFORE, each.old, before) if each.new.ending == "returned" else (SIDE, each.new, side)
        )
        yield f"{name} stopped in {located(call, trace)}, and {_inputs(each)}"
    for name, trace in ((BEFORE, before), (SIDE, side)):
        if read and (others := sum(call.ending == "returned" for call in trace.calls) - len(read)):
            yield f"{_calls(others)} of {name} could not be compared"


def rounding(compared: Sequence[Contrast], most: float) -> str:
    first = next(each for each in compared if each.noise or each.earlier_noise)
    return f"rounding differs from {module(first.new)} on, by up to {most:.1g}"


def growth(grown: Contrast) -> str:
    where = f"{module(grown.new)} {step_of(grown)}"
    return f"but rounding could explain that; it is named because it grows to {grown.noise:.1g} in {where}"


def not_finite_in(output: Sketch, call: Call, trace: Trace) -> str:
    causes = [
        *(f"whose {each.name} is not finite" for each in call.weights if not_finite(each, with_masks=False)),
        *(
            f"whose {_called('input', each)} held {not_finite(each)}"
            for each in call.inputs
            if not_finite(each)
        ),
        "whose inputs were finite",
    ]
    what = f"{not_finite(output)} in {list(output.shape)}"
    return f"the first NaN or infinity ({what}) is in the output of {located(call, trace)}, {causes[0]}"


def module(call: Call) -> str:
    return f"{call.name} ({call.type})" if call.name else call.type


def step_of(found: Contrast) -> str:
    return _step(found.step.number, found.step.new[-1])


def located(call: Call, trace: Trace) -> str:
    return f"{module(call)} {_step(*step_around(call, trace))}"


def _inputs(found: Contrast) -> str:
    if changed := found.changed_input:
        return f"its inputs already differed: {_called('input', changed.new)} {changed.words}"
    if all(each.kind == "unread" for each in found.inputs):
        return "it has no inputs that can be compared"
    noise = max(each.noise for each in found.inputs)
    words = f"its inputs were equal but for rounding ({noise:.1g})" if noise else "its inputs were equal"
    if other := next((each for each in found.inputs if each.is_real), None):
        return f"{words}, except that {_called('input', other.new)} {other.words}"
    if unread := next((each for each in found.inputs if each.kind == "unread"), None):
        return f"{words}, though {unread.new.name} cannot be read"
    return f"{words}, as far as they can be compared" if found.state_of_inputs == "unknown" else words


def _origin(found: Contrast, changed: Difference) -> str:
    """Follows the input that differs outwards, for as long as it was only handed on."""
    old, new = found.old, found.new
    for old_parent, parent in (pair for pair in found.step.pairs if pair[1].number in found.new.within):
        given = [
            each for each in differences(old_parent.inputs, parent.inputs, found.allowed) if each.is_real
        ]
        if not any((each.old.sums, each.new.sums) == (changed.old.sums, changed.new.sums) for each in given):
            return _place_before(old, new, found.step, module(parent) + (" or above" if given else ""))
        old, new = old_parent, parent
    return f"outside {new.name or new.type}, in what it was given"


def _place_before(old: Call, new: Call, step: PairedStep, parent: str) -> str:
    paired = {id(call) for pair in step.pairs for call in pair}
    last = {SIDE: _last_before(new, step.new), BEFORE: _last_before(old, step.old)}
    for name, call in last.items():
        if call and id(call) not in paired:
            return f"before it, perhaps in a call of {module(call)} that only {name} makes"
    return f"in the code of {parent}" + (f", after {call.name}" if (call := last[SIDE]) else "")


def _last_before(call: Call, step: Step) -> Call | None:
    """The last to end before it began."""
    earlier = (each for each in reversed(step) if each.number < call.number and each.time < call.time)
    return next(earlier, None)


def _calls(count: int) -> str:
    return f"{count:,} call{'s' * (count != 1)}"


def _called(role: str, sketch: Sketch) -> str:
    return role if sketch.name in ("", role) else f"{role} {sketch.name}".replace(" [", "[")


def _step(number: int, outermost: Call) -> str:
    rank = "" if outermost.rank is None else f" on rank {outermost.rank}"
    return f"at step {number} of {outermost.name or outermost.type}{rank}"
