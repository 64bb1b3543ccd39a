"""The rules of `--trace`, on seeded models of plain numbers in which the faulty module is known."""

from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from harness.model import Call, Divergence, Sketch, Trace
from harness.verdict.divergence import find_divergence, first_not_finite

WIDTH, LAYERS, STEPS = 24, 4, 3
LEAVES = [f"layers.{layer}.{part}" for layer in range(LAYERS) for part in ("up", "act", "down")]
ROUNDOFF = {"float32": 2**-24, "float16": 2**-11, "bfloat16": 2**-8}
seeds, leaves, steps = st.integers(0, 10**6), st.sampled_from(LEAVES), st.integers(1, STEPS)
dtypes = st.sampled_from(list(ROUNDOFF))
quick = settings(max_examples=15)


def sketch(values, dtype="float32", name=""):
    """Of few values, which are kept whole."""
    values = np.asarray(values, float)
    finite = np.nan_to_num(values, posinf=0, neginf=-1).ravel()
    counts = (
        int(each.sum()) for each in (np.isnan(values), values == np.inf, values == -np.inf, values < -1e8)
    )
    return Sketch(
        name, dtype, values.shape, finite.tobytes(), np.linalg.norm(finite), abs(finite).max(), *counts
    )


@dataclass
class Model:
    seed: int
    dtype: str = "float32"
    rounding: int = 0
    """The seed of its rounding errors."""
    faults: dict = field(default_factory=dict)
    """By name and step: what becomes of that output. `before NAME` changes an input instead."""
    rename: object = str
    adds_modules: bool = False
    first_step: int = 1

    def trace(self):
        self.calls, self.numbers = [], count()
        for step in range(self.first_step, STEPS + 1):
            self.step, self.errors = step, np.random.default_rng([self.rounding, step])
            self.call(
                "", "Model", (), self.model, np.random.default_rng([self.seed, self.step]).normal(size=WIDTH)
            )
        return Trace(tuple(self.calls))

    def call(self, name, kind, within, forward, x, weight=None):
        number, x = next(self.numbers), self.faults.get((f"before {name}", self.step), lambda x: x)(x)
        y = self.faults.get((name, self.step), lambda y: y)(forward((*within, number), x))
        if kind != "Identity":
            y = y * (1 + self.errors.uniform(-1, 1, y.shape) * ROUNDOFF[self.dtype])
        tensors = {"inputs": (sketch(x, self.dtype, "x"),), "outputs": (sketch(y, self.dtype),)}
        weights = () if weight is None else (sketch(weight[0, :8], self.dtype, "weight"),)
        where = {"pid": 1, "number": number, "within": within, "time": len(self.calls)}
        self.calls.append(
            Call(**where, name=name and self.rename(name), type=kind, weights=weights, **tensors)
        )
        return y

    def model(self, within, x):
        for layer in range(LAYERS):
            x = self.call(
                f"layers.{layer}", "Layer", within, lambda within, x, at=layer: self.layer(at, within, x), x
            )
        return x

    def layer(self, at, within, x):
        up, down = np.random.default_rng([self.seed, 100 + at]).normal(size=(2, WIDTH, WIDTH)) / WIDTH**0.5
        y = self.call(f"layers.{at}.up", "Linear", within, lambda _, x: up @ x, x, up)
        if self.adds_modules:
            y = self.call(f"layers.{at}.drop", "Identity", within, lambda _, x: x, y)
        y = self.call(f"layers.{at}.act", "Tanh", within, lambda _, x: np.tanh(x), y)
        return x + self.call(f"layers.{at}.down", "Linear", within, lambda _, x: down @ x, y, down)


def numbered(name, parts=("up", "drop", "act", "down")):
    """As in a Sequential, where an added module shifts the others."""
    path, _, own = name.rpartition(".")
    return f"{path}.{parts.index(own)}" if own in parts else name


RENAMINGS = [
    str,
    lambda name: f"model.language_model.{name}",
    lambda name: (
        name.replace("layers", "blocks").replace("up", "fc1").replace("act", "gate").replace("down", "fc2")
    ),
    numbered,
]
renamings = st.sampled_from(RENAMINGS)


def between(before, side):
    return find_divergence([before.trace()] * 3, side.trace())


def refactored(seed, dtype, rename, adds_modules, rounding):
    before = Model(
        seed,
        dtype,
        rename=(lambda name: numbered(name, ("up", "act", "down"))) if rename is numbered else str,
    )
    return before, Model(seed, dtype, rounding, rename=rename, adds_modules=adds_modules)


@quick
@given(seeds, dtypes, renamings, st.booleans(), st.integers(0, 1))
def test_rounding_and_refactoring_name_no_module(seed, dtype, rename, adds_modules, rounding):
    told = between(*refactored(seed, dtype, rename, adds_modules, rounding))
    assert told.startswith(f"no module differed in {STEPS * (len(LEAVES) + LAYERS + 1)} calls")
    assert ("rounding differs" in told) == bool(rounding)


@quick
@given(seeds, dtypes, renamings, st.booleans(), st.integers(0, 1), leaves, steps)
def test_the_faulty_module_and_step_are_named_through_both(
    seed, dtype, rename, adds_modules, rounding, leaf, step
):
    before, side = refactored(seed, dtype, rename, adds_modules, rounding)
    size = 1e-4 if dtype == "float32" else 0.5
    found = between(before, replace(side, faults={(leaf, step): lambda y: y * (1 + size)}))
    assert (found.module, found.step, found.shape) == (rename(leaf), step, (WIDTH,))
    assert found.error == pytest.approx(size / (1 + size), rel=0.2)
    assert found.inputs in (("equal", "rounded") if rounding else ("equal",))


@quick
@given(seeds, leaves, steps)
def test_a_fault_between_modules_is_not_laid_on_the_next(seed, leaf, step):
    found = between(Model(seed), Model(seed, faults={(f"before {leaf}", step): lambda x: x + 1}))
    assert (found.module, found.inputs) == (leaf, "different")
    assert f"the cause lies in the code of {leaf.rpartition('.')[0]} (Layer)" in found.detail


@quick
@given(seeds, leaves, steps, seeds)
def test_what_before_does_by_chance_is_laid_on_no_module(seed, leaf, step, chance):
    runs = [
        Model(
            seed,
            faults={
                (leaf, step): lambda y, run=run: y + np.random.default_rng([chance, run]).normal(size=WIDTH)
            },
        ).trace()
        for run in range(4)
    ]
    told = find_divergence(runs[:3], runs[3])
    assert f"before differs from itself, first in {leaf} " in told
    assert f"at step {step} " in told


def test_a_fault_is_still_found_after_a_random_warm_up():
    runs = [{("before ", 1): lambda x, run=run: x + run} for run in range(4)]
    runs[3][LEAVES[4], 2] = lambda y: -y
    *befores, side = (Model(0, faults=each).trace() for each in runs)
    found = find_divergence(befores, side)
    assert (found.module, found.step) == (LEAVES[4], 2)
    assert "left out" in found.detail


def test_other_inputs_are_laid_on_the_caller():
    found = between(Model(0), Model(0, faults={("before ", 2): lambda x: x + 1}))
    assert (found.module, found.step, found.inputs) == (LEAVES[0], 2, "different")
    assert "the cause lies outside Model" in found.detail


def test_an_input_that_was_only_handed_on_is_followed_to_the_code_that_changed_it():
    found = between(Model(0), Model(0, faults={("before layers.2", 1): lambda x: x + 1}))
    assert found.module == "layers.2.up"
    assert "the cause lies in the code of Model, after layers.1" in found.detail


def test_an_added_module_that_changes_values_is_pointed_out():
    found = between(Model(0), Model(0, adds_modules=True, faults={("layers.1.drop", 1): lambda y: 2 * y}))
    assert "perhaps in a call of layers.1.drop (Identity) that only this side makes" in found.detail


def test_a_warm_up_on_one_side_shifts_no_step():
    assert between(Model(0), Model(0, first_step=0)).startswith("no module differed")
    found = between(Model(0), Model(0, first_step=0, faults={(LEAVES[5], 2): lambda y: -y}))
    assert (found.module, found.step, found.is_certain) == (LEAVES[5], 3, True)


@quick
@given(seeds, st.integers(1, 16))
def test_a_before_that_stops_is_compared_as_far_as_it_got(seed, done):
    calls = Model(seed).trace().calls[:17]
    raised = [
        call
        for call in calls[done:]
        if call.number == calls[done].number or call.number in calls[done].within
    ]
    before = Trace((*calls[:done], *(structs.replace(call, outputs=(), ending="raised") for call in raised)))
    told = find_divergence([before], Model(seed).trace())
    assert told.startswith(f"no module differed in {done} call")
    assert f"before stopped in {calls[done].name or 'Model'} " in told


def test_a_trace_that_was_cut_says_how_much_it_covers():
    whole = Model(0).trace()
    assert "compared only the first 34 calls" in find_divergence([Trace(whole.calls[:34], True)], whole)


def test_no_module_ran():
    assert find_divergence([Trace()], Trace()) == "no torch module ran"
    assert find_divergence([Model(0).trace()], Trace()) == "no torch module ran on this side"


def calls_of(*rows):
    """Each row is a name, an input and outputs. The last holds the others."""
    return Trace(
        tuple(
            Call(
                pid=1,
                number=(at + 1) % len(rows),
                within=(0,) * (at < len(rows) - 1),
                name=name,
                type="M",
                time=at,
                inputs=(given,),
                outputs=tuple(outputs),
            )
            for at, (name, given, *outputs) in enumerate(rows)
        )
    )


ONE, TWO = sketch([1, 1]), sketch([2, 2])


def test_a_difference_that_is_undone_gives_way_to_one_that_lasts():
    before = calls_of(("rope", ONE, ONE), ("", ONE, TWO))
    longer = calls_of(("rope", ONE, sketch([1, 1, 1])), ("", ONE, TWO))
    assert "rope (M) gives its output in another form" in find_divergence([before], longer)
    found = find_divergence([before], calls_of(("rope", ONE, TWO), ("", ONE, TWO)))
    assert (found.module, found.is_certain) == ("rope", False)


def test_a_tuple_may_be_taken_away_and_a_field_added():
    before = calls_of(
        ("a", ONE, sketch([1, 1], name="[0]"), sketch([5], name="[1]")),
        ("", ONE, sketch([2, 2], name="logits")),
    )
    side = calls_of(("a", ONE, ONE), ("", ONE, sketch(7, name="loss"), sketch([2, 2], name="logits")))
    assert find_divergence([before], side) == "no module differed in 2 calls"


def test_a_new_dtype_is_named_only_if_no_value_differs():
    before, short = calls_of(("a", ONE, ONE), ("", ONE, TWO)), sketch([1, 1], "bfloat16")
    found = find_divergence([before], calls_of(("a", ONE, short), ("", ONE, sketch([2, 2], "bfloat16"))))
    assert (found.module, "is bfloat16, and was float32" in found.detail) == ("a", True)
    assert find_divergence([before], calls_of(("a", ONE, short), ("", ONE, short))).module == ""


def test_a_token_that_rounding_may_have_tipped_is_in_doubt():
    def run(logit, token):
        return calls_of(("head", ONE, sketch([1, logit], "bfloat16")), ("", ONE, sketch([token], "int64")))

    tipped, plain = (find_divergence([run(1, 0)], run(logit, 1)) for logit in (1.004, 1))
    assert isinstance(tipped, Divergence)
    assert (tipped.is_certain, plain.is_certain) == (False, True)
    assert "rounding differs from head (M) on" in tipped.detail


def test_the_first_nan_is_found_and_a_mask_is_none():
    mask, nan = sketch([0, -np.inf]), sketch([np.nan, 1])
    assert first_not_finite(calls_of(("mask", ONE, mask), ("", ONE, mask))) is None
    told = first_not_finite(calls_of(("mask", ONE, mask), ("softmax", mask, nan), ("", ONE, nan)))
    assert (
        "(1 NaN in [2]) is in the output of softmax (M) at step 1 of M, whose input held 1 -inf"
        in told.detail
    )


@pytest.mark.parametrize("low", [sketch([2, -np.inf]), sketch([-np.inf, -np.inf])])
def test_minus_infinity_is_followed_to_its_module_if_it_does_harm(low):
    for last, module in ((low, "log"), (sketch([np.nan, 1]), "log"), (ONE, None)):
        found = first_not_finite(calls_of(("log", ONE, low), ("next", low, last), ("", ONE, last)))
        assert (found and found.module) == module


def test_minus_infinity_among_large_values_is_no_rounding():
    before, side = (calls_of(("", ONE, sketch([500, each], "bfloat16"))) for each in (0, -np.inf))
    assert "holds 1 -inf" in find_divergence([before], side).detail


def test_the_same_values_in_another_shape_are_a_difference_unless_it_is_undone():
    before, column = calls_of(("head", ONE, ONE), ("", ONE, TWO)), sketch([[1], [1]])
    assert "in another form" in find_divergence([before], calls_of(("head", ONE, column), ("", ONE, TWO)))
    found = find_divergence([before], calls_of(("head", ONE, column), ("", ONE, sketch([[2], [2]]))))
    assert (found.module, found.shape, found.before_shape) == ("head", (2, 1), (2,))


def test_an_input_in_another_shape_is_not_called_equal():
    def run(scores, loss):
        return calls_of(("head", ONE, scores), ("loss", scores, loss), ("", ONE, loss))

    found = find_divergence([run(ONE, sketch(0))], run(sketch([[1], [1]]), sketch(3)))
    assert found.inputs == "unknown"
    assert "except that input has the shape [2, 1], and had [2]; head (M) differed earlier" in found.detail


def test_a_drift_that_grows_large_is_named_where_it_began():
    def run(rate):
        rows = [(f"layer{at}", ONE, sketch([1 + rate * 2**at] * 2)) for at in range(16)]
        return calls_of(("steady", ONE, ONE), *rows)

    found = find_divergence([run(0)] * 3, run(2e-6))
    assert (found.module, found.is_certain) == ("layer0", False)
    assert "it grows to 0.06 in layer15" in found.detail
    assert find_divergence([run(0), run(-2e-6)], run(2e-6)).startswith("no module differed")
