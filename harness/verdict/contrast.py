"""Each pair of calls of two traces, compared with allowance for the rounding that has built up by then."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from harness.model import Call, Inputs, Trace
from harness.verdict.pairing import PairedStep, paired_steps
from harness.verdict.sketches import Difference, differences, is_float, rounding_of

GAIN = 4  # how much one module may enlarge the rounding that reaches it
_GRAVITY = {"values": 0, "shape": 1, "dtype": 2, "layout": 3}


@dataclass(frozen=True)
class Contrast:
    old: Call
    new: Call
    step: PairedStep
    inputs: list[Difference]
    outputs: list[Difference]
    floor: float
    """The relative error that rounding within this call alone would explain."""
    allowed: float
    """The relative error that rounding would explain in its outputs."""
    earlier_noise: float
    """The most that rounding had changed any output before it."""

    @property
    def difference(self) -> Difference | None:
        real = (each for each in self.outputs if each.is_real)
        return min(real, key=lambda each: _GRAVITY[each.kind], default=None)

    @property
    def noise(self) -> float:
        return max((each.noise for each in self.outputs), default=0)

    @property
    def weights(self) -> list[Difference]:
        """Those that differ."""
        compared = differences(self.old.weights, self.new.weights, self.allowed)
        return [each for each in compared if each.is_real and each.old.name == each.new.name]

    @property
    def given(self) -> list[Difference]:
        """The inputs of its whole step that differ."""
        compared = differences(self.step.old[-1].inputs, self.step.new[-1].inputs, self.allowed)
        return [each for each in compared if each.is_real]

    @property
    def changed_input(self) -> Difference | None:
        """Only the first counts if its size or dtype differs: a mask of another form may mean the same."""
        changed = (each for each in self.inputs if each.kind == "values" or each is self.inputs[0])
        return next((each for each in changed if each.is_real and each.kind != "layout"), None)

    @property
    def state_of_inputs(self) -> Inputs:
        if self.changed_input:
            return "different"
        alike = [each for each in self.inputs if each.kind in ("none", "rounding")]
        if not alike or len(alike) < max(len(self.old.inputs), len(self.new.inputs)):
            return "unknown"
        return "rounded" if any(each.noise for each in alike) else "equal"

    def is_as_before(self, noise: float) -> bool:
        """Whole numbers prove little, as many logits give one token."""
        floats = [each for each in self.outputs if is_float(each.new) and each.kind != "unread"]
        return bool(floats) and not self.difference and self.noise <= noise


def contrasts(old: Trace, new: Trace, left_out: Container[tuple[int, int]] = ()) -> Iterator[Contrast]:
    """In the order in which they ended in `new`: across ranks too, a cause then comes before its effect."""
    pairs = [(step, *each) for step in paired_steps(old, new) for each in step.pairs]
    overall = 0.0
    in_step: dict[tuple[int, int], tuple[float, float]] = {}
    in_module: dict[tuple[str, str], float] = {}  # a cache carries it from step to step
    for step, one, other in sorted(pairs, key=lambda each: each[2].time):
        if one.id in left_out:
            continue
        floor, noise = in_step.get(other.step_id, (0, 0))
        # A float32 that was computed from shorter floats is no more exact than they were.
        floor = max(floor, rounding_of((*one.inputs, *one.outputs, *other.inputs, *other.outputs)))
        inputs = differences(one.inputs, other.inputs, floor + GAIN * overall)
        module = other.name, other.type
        noise = max(noise, in_module.get(module, 0), *(each.noise for each in inputs))
        allowed = floor + GAIN * noise
        outputs = differences(one.outputs, other.outputs, allowed)
        found = Contrast(one, other, step, inputs, outputs, floor, allowed, max(overall, noise))
        in_step[other.step_id] = floor, max(noise, found.noise)
        in_module[module], overall = found.noise, max(overall, noise, found.noise)
        yield found
