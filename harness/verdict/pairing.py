"""Which call in one trace is which in another, though modules were added, wrapped or renamed.

No pair is chosen by its outputs, as that would hide the very difference that is sought.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.model import Call, Trace

Step = list[Call]
"""A call that lies within no other, last, after all those within it."""
_Key = Callable[[Call, int | None], Hashable]
"""Of a call and of the last pair before it. None where it says nothing."""


class PairedStep(NamedTuple):
    number: int
    """Among the calls of its module in the new trace, from 1."""
    old: Step
    new: Step
    pairs: list[tuple[Call, Call]]
    counts: tuple[int, int]
    """How many such steps each trace has."""


def paired_steps(old: Trace, new: Trace) -> Iterator[PairedStep]:
    """On each rank, the nth call of a module goes with the nth."""
    old_ranks, new_ranks = steps_by_module(old), steps_by_module(new)
    for rank in sorted(old_ranks.keys() & new_ranks.keys()):
        olds, news = old_ranks[rank], new_ranks[rank]
        for one, other in pair([each[0][-1] for each in olds], [each[0][-1] for each in news]):
            counts = len(olds[one]), len(news[other])
            for at, new_at in _in_order(olds[one], news[other]):
                old_step, new_step = olds[one][at], news[other][new_at]
                pairs = [(old_step[i], new_step[j]) for i, j in pair(old_step, new_step)]
                yield PairedStep(new_at + 1, old_step, new_step, pairs, counts)


def steps_by_module(trace: Trace) -> dict[int, list[list[Step]]]:
    """By rank."""
    steps: dict[tuple[int, int], Step] = {call.id: [] for call in trace.calls if not call.within}
    for call in sorted(trace.calls, key=lambda call: not call.within):
        steps.get(call.step_id, []).append(call)
    ranks: dict[int, dict[Hashable, list[Step]]] = {}
    for step in steps.values():
        ranks.setdefault(step[-1].rank or 0, {}).setdefault(_identity(step[-1]), []).append(step)
    return {rank: list(modules.values()) for rank, modules in ranks.items()}


def step_around(call: Call, trace: Trace) -> tuple[int, Call]:
    """Its number, and the outermost call."""
    for steps in steps_by_module(trace).get(call.rank or 0, ()):
        for number, step in enumerate(steps, 1):
            if step[-1].id == call.step_id:
                return number, step[-1]
    return 1, call


def _in_order(old: Sequence[Step], new: Sequence[Step]) -> Iterable[tuple[int, int]]:
    """One side may begin with calls of its own, such as a warm-up. Then all the others' inputs are equal."""
    both = min(len(old), len(new))
    from_start = [(at, at) for at in range(both)]
    from_end = [(len(old) - both + at, len(new) - both + at) for at in range(both)]

    def agrees(pairs: list[tuple[int, int]]) -> bool:
        return all(old[i][-1].inputs == new[j][-1].inputs for i, j in pairs)

    are_whole = old[-1][-1].ending == new[-1][-1].ending == "returned"
    return from_end if are_whole and not agrees(from_start) and agrees(from_end) else from_start


def pair(old: Sequence[Call], new: Sequence[Call]) -> list[tuple[int, int]]:
    """Their places, in the order of `new`."""
    found = {at: at for at in range(_same_beginning(old, new))}
    for key, needs_same_count in _KEYS:
        if len(found) == min(len(old), len(new)):
            break
        olds = _unpaired(old, {at: at for at in found.values()}, key)
        for value, places in _unpaired(new, found, key).items():
            if len(places) == len(olds.get(value, ())) or not needs_same_count:
                found.update(zip(places, olds.get(value, ()), strict=False))
    return [(found[at], at) for at in sorted(found)]


def _same_beginning(old: Sequence[Call], new: Sequence[Call]) -> int:
    """How many calls, if both made the very same ones for as long as they ran."""
    shorter, longer = sorted((old, new), key=len)
    stopped = next((at for at, call in enumerate(shorter) if call.ending != "returned"), None)
    end = len(longer) if stopped is None else stopped
    return end if list(map(_identity, shorter[:end])) == list(map(_identity, longer[:end])) else 0


def _unpaired(calls: Sequence[Call], paired: dict[int, int], key: _Key) -> dict[Hashable, list[int]]:
    places: dict[Hashable, list[int]] = {}
    last = None
    for at, call in enumerate(calls):
        if at in paired:
            last = paired[at]
        elif (value := key(call, last)) is not None:
            places.setdefault(value, []).append(at)
    return places


def _identity(call: Call) -> Hashable:
    return call.name, call.type


def _place(call: Call) -> Hashable:
    """What is left of a name if the path to it changes."""
    *path, own = call.name.split(".")
    return *filter(str.isdecimal, path), own


def _is_named(call: Call) -> bool:
    """A number shifts when a module is put in before it."""
    return not call.name.rpartition(".")[2].isdecimal()


def _weights(call: Call) -> tuple[bytes, ...]:
    return tuple(each.sums for each in call.weights)


def _task(call: Call) -> Hashable:
    return call.type, _weights(call), *(each.sums for each in call.inputs[:1])


# The surest first. With each goes whether both traces must have as many calls that fit it.
_KEYS: list[tuple[_Key, bool]] = [
    (lambda call, _: (call.name, _task(call)), False),
    (lambda call, _: _identity(call) if _is_named(call) else None, True),
    (lambda call, _: (_place(call), _task(call)), False),
    (lambda call, _: (_place(call), call.type) if _is_named(call) else None, True),
    (lambda call, _: _weights(call) or None, True),
    (lambda call, _: _task(call), True),
    (lambda call, last: (call.type, last), True),
    (lambda call, last: (_place(call), last), True),
]
