"""The first module whose output differs between two traces, or else why none can be named."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.model import BEFORE, Call, Divergence, Trace
from harness.verdict import trace_words as words
from harness.verdict.contrast import GAIN, Contrast, contrasts
from harness.verdict.pairing import step_around
from harness.verdict.sketches import Difference, is_float, is_spoilt, not_finite

_CLEARLY = 3  # times what rounding explains
_FAR_ABOVE = 100  # times the earlier rounding
_NEXT_TO_NOTHING = 1e-6
_BEYOND_ANY_ROUNDING = 0.2


class _Suspect(NamedTuple):
    contrast: Contrast
    difference: Difference
    undone_by: Call | None
    """A module around it whose output is as it was."""

    @property
    def priority(self) -> int | None:
        """The first of the lowest is named. Another form that is undone again is only a refactoring."""
        if self.undone_by:
            return 1 if self.difference.kind == "values" else None
        return 2 if self.difference.kind in ("dtype", "layout") else 0


def find_divergence(befores: Sequence[Trace], side: Trace) -> Divergence | str:
    """`befores` are runs of `before`. What differs among them counts against no side."""
    before, *again = befores
    if idle := [name for name, trace in ((BEFORE, before), (words.SIDE, side)) if not trace.calls]:
        return "no torch module ran" + (f" on {idle[0]}" if len(idle) == 1 else "")
    unsteady = _unsteady(before, again)
    compared = list(contrasts(before, side, {call.id for call in unsteady}))
    suspects = list(_suspects(compared, unsteady))
    if ranked := [(each.priority, at) for at, each in enumerate(suspects) if each.priority is not None]:
        named = suspects[min(ranked)[1]]
        return _divergence(named, list(_doubts(named, compared)), list(_asides(named, suspects, unsteady)))
    if unsteady:
        where = words.located(unsteady[0], before)
        return f"no module is named, as {BEFORE} differs from itself, first in {where}; seed what is random"
    if (grown := _grown(compared)) and not any(_grown(contrasts(before, each)) for each in again):
        first = next(each for each in compared if each.noise)
        slight = max(first.outputs, key=lambda each: each.noise)
        slight = slight._replace(words=f"differs by {slight.noise:.2g} of its norm")
        return _divergence(_Suspect(first, slight, None), [words.growth(grown)], [])
    return "; ".join(words.agreement(before, side, compared, [each.contrast.new for each in suspects]))


def first_not_finite(trace: Trace) -> Divergence | None:
    """Masked scores hold -inf by design, so it counts only once it leaves its step or leads to worse."""
    calls = sorted(trace.calls, key=lambda call: call.time)
    spoilt = [(call, output) for call in calls for output in call.outputs if is_spoilt(output)]
    for call, output in spoilt:
        if not (output.nan or output.inf or not call.within):
            continue
        if not (output.nan or output.inf) or any(map(is_spoilt, call.inputs)):
            call, output = next(each for each in spoilt if each[0].step_id == call.step_id)
        return Divergence(
            module=call.name,
            detail=words.not_finite_in(output, call, trace),
            step=step_around(call, trace)[0],
            rank=call.rank,
            shape=output.shape,
            differs=False,
            not_finite=call.name,
        )
    return None


def _unsteady(before: Trace, again: Sequence[Trace]) -> list[Call]:
    """The calls that another run did not make with the same result, the earliest first."""
    found: set[tuple[int, int]] = set()
    for trace in again:
        same = {each.old.id for each in contrasts(before, trace) if not each.difference}
        found |= {call.id for call in before.calls if call.outputs} - same
    return sorted((call for call in before.calls if call.id in found), key=lambda call: call.time)


def _grown(compared: Iterable[Contrast]) -> Contrast | None:
    """The largest difference that came by small steps, as in training, and is too large to pass over."""
    large = (each for each in compared if each.noise > min(_FAR_ABOVE * each.floor, _BEYOND_ANY_ROUNDING))
    return max(large, key=lambda each: each.noise, default=None)


def _suspects(compared: Sequence[Contrast], unsteady: Sequence[Call]) -> Iterator[_Suspect]:
    by_id = {each.new.id: each for each in compared}
    for each in compared:
        if not (difference := each.difference):
            continue
        # What follows a chance event may itself be chance, unless its inputs show otherwise.
        if unsteady and unsteady[0].time < each.old.time and each.state_of_inputs not in ("equal", "rounded"):
            continue
        around = filter(None, (by_id.get((each.new.pid, number)) for number in reversed(each.new.within)))
        noise = max(2 * each.earlier_noise, _NEXT_TO_NOTHING)
        yield _Suspect(each, difference, next((one.new for one in around if one.is_as_before(noise)), None))


def _divergence(named: _Suspect, doubts: Sequence[str], asides: Sequence[str]) -> Divergence:
    found, difference = named.contrast, named.difference
    return Divergence(
        module=found.new.name,
        detail="; ".join([*words.account(found, difference), *doubts, *asides]),
        step=found.step.number,
        rank=found.new.rank,
        shape=difference.new.shape,
        before_shape=difference.old.shape,
        error=difference.error,
        inputs=found.state_of_inputs,
        is_certain=not doubts,
    )


def _doubts(named: _Suspect, compared: Sequence[Contrast]) -> Iterator[str]:
    found, difference = named.contrast, named.difference
    noise, error = found.earlier_noise, difference.error or 0
    is_by_choice = any(each.is_real and not is_float(each.new) for each in (difference, *found.inputs))
    is_finite = not any(not_finite(each, with_masks=False) for each in (difference.old, difference.new))
    is_gradual = difference.kind == "values" and is_finite and not is_by_choice and error > found.allowed
    if noise and (is_by_choice or found.weights or (is_gradual and error < _FAR_ABOVE * noise)):
        yield f"but {words.rounding(compared, noise)}, and that can grow or tip a choice"
    elif is_gradual and error < _CLEARLY * found.allowed:
        yield f"but that is close to the {found.allowed:.1g} that rounding explains"
    elif is_gradual and any(_could_cancel(each, difference) for each in found.inputs[:1]):
        yield "but the output is so small beside the input that rounding could explain it"
    if named.undone_by:
        yield f"but the output of {words.module(named.undone_by)} around it does not show it"
    old, new = found.step.counts
    if old != new and found.given:
        yield f"but {BEFORE} made {old:,} such steps and {words.SIDE} {new:,}, so they may not correspond"


def _could_cancel(given: Difference, output: Difference) -> bool:
    reach = max(GAIN * given.gap, _NEXT_TO_NOTHING * given.new.norm)
    return is_float(given.new) and not given.is_real and output.gap <= reach


def _asides(named: _Suspect, suspects: Sequence[_Suspect], unsteady: Sequence[Call]) -> Iterator[str]:
    if (first := suspects[0]) is not named:
        how = (
            "with no effect on the module around it"
            if first.undone_by
            else f"only in its {first.difference.kind}"
        )
        yield f"{words.module(first.contrast.new)} differed earlier, {how}"
    # A release may return less, such as only the last logits, and go wrong later.
    if named.difference.kind == "shape":
        later = [
            each.contrast for each in suspects if each.difference.kind == "values" and not each.undone_by
        ]
        for each in later[:1]:
            yield f"values first differ in {words.module(each.new)} {words.step_of(each)}"
    if unsteady and unsteady[0].time < named.contrast.old.time:
        yield f"calls in which {BEFORE} differs from itself were left out"
