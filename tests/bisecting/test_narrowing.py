"""The rules that choose a search's next step, against bugs whose cause is known."""

import math
import random
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.bisecting.luck import chance_of_passing, runs_to_rule_out
from harness.bisecting.narrowing import narrow, needed_changes, reachable

NAMES = [f"p{number}" for number in range(64)]
SOME = st.sampled_from(NAMES[:12])


@given(st.integers(2, 300), st.data())
def test_search_takes_log2_steps(count, data):
    first_good, tried = data.draw(st.integers(1, count - 1)), []
    found = narrow(count, lambda at: tried.append(at) or ("good" if at >= first_good else "bad"))
    assert found == (first_good - 1, first_good)
    assert len(tried) <= math.ceil(math.log2(count - 1))


@given(st.lists(st.sampled_from(["bad", "unknown"])), st.lists(st.sampled_from(["good", "unknown"])))
def test_search_leaves_only_what_cannot_be_judged(older, newer):
    states = ["bad", *older, *newer, "good"]
    low, high = narrow(len(states), states.__getitem__)
    assert (states[low], states[high]) == ("bad", "good")
    assert set(states[low + 1 : high]) <= {"unknown"}


def found_by(changes, state_of, brings=None):
    return [gap.bad - gap.good for gap in needed_changes(changes, brings or {}, state_of)]


@pytest.mark.parametrize("culprit", NAMES[::7])
def test_one_culprit_among_64_takes_seven_steps(culprit):
    state_of = cache(lambda taken: "bad" if culprit in taken else "good")
    assert found_by(NAMES, state_of) == [{culprit}]
    assert state_of.cache_info().misses <= 7


@given(st.sets(SOME, min_size=1, max_size=4), st.permutations(NAMES[:12]))
def test_each_change_that_a_bug_needs_is_found_and_no_other(needed, changes):
    found = found_by(changes, lambda taken: "bad" if needed <= taken else "good")
    assert sorted(map(sorted, found)) == [[each] for each in sorted(needed)]


@given(SOME, st.dictionaries(SOME, st.sets(SOME, max_size=2), max_size=6))
def test_what_a_culprit_brings_is_not_blamed_unless_it_cannot_be_judged_apart(culprit, brings):
    def state_of(taken):
        return "unknown" if reachable(taken, brings) != taken else "bad" if culprit in taken else "good"

    tied = {each for each in reachable({culprit}, brings) if culprit in reachable({each}, brings)}
    (found,) = found_by(NAMES[:12], state_of, brings)
    assert found == tied


@given(SOME, st.integers(0, 1000))
def test_mixes_that_cannot_be_judged_never_lose_the_culprit(culprit, seed):
    def state_of(taken):
        is_broken = random.Random(f"{seed} {sorted(taken)}").random() < 0.4
        return "unknown" if is_broken else "bad" if culprit in taken else "good"

    (found,) = found_by(NAMES[:12], state_of)
    assert culprit in found


def test_the_chance_of_passing_is_that_of_all_rates_that_fit():
    rates = [(step + 0.5) / 1000 for step in range(1000)]
    weights = [rate**4 * (1 - rate) ** 8 for rate in rates]
    mean = sum(weight * (1 - rate) ** 10 for rate, weight in zip(rates, weights, strict=True)) / sum(weights)
    assert chance_of_passing(10, failures=4, passes=8) == pytest.approx(mean, rel=1e-3)
    runs = runs_to_rule_out(0.01, failures=4, passes=8)
    assert chance_of_passing(runs, 4, 8) <= 0.01 < chance_of_passing(runs - 1, 4, 8)
