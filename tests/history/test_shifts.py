import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.history import alarms, noisy
from harness.history.shifts import find_shifts


@pytest.mark.parametrize("level", [90, 110])
def test_a_tenth_is_found_within_three_nights(level):
    draw = random.Random(1)
    found = [find_shifts(noisy(draw, 20) + noisy(draw, 3, level)) for _ in range(200)]
    assert sum(len(shifts) == 1 and (shifts[0].ratio < 1) == (level < 100) for shifts in found) >= 194
    assert sum([shift.start for shift in shifts] == [20] for shifts in found) >= 186


def test_noise_raises_under_one_alarm_in_a_thousand_nights():
    draw = random.Random(2)
    assert sum(alarms(noisy(draw, 50)) for _ in range(100)) < 5


@pytest.mark.parametrize("wild", [[50], [50, 50], [200]])
def test_wild_nights_are_no_shift_and_hide_none(wild):
    draw = random.Random(3)
    for _ in range(30):
        values = noisy(draw, 15) + wild + noisy(draw, 15)
        assert alarms(values) == 0
        assert [shift.start for shift in find_shifts(values + noisy(draw, 5, 85))] == [len(values)]


def test_a_short_dip_stays_in_a_long_history():
    draw = random.Random(4)
    shifts = find_shifts(noisy(draw, 200) + noisy(draw, 6, 80) + noisy(draw, 200))
    assert [(shift.start, round(shift.ratio, 1)) for shift in shifts] == [
        (200, 0.8),
        (206, pytest.approx(1.25, abs=0.06)),
    ]


def test_a_slow_drift_adds_up_to_a_shift():
    values = [value * 0.995**night for night, value in enumerate(noisy(random.Random(5), 60))]
    assert find_shifts(values)[0].ratio < 0.95


def test_a_small_step_is_not_reported_however_clear():
    assert find_shifts([100.0] * 30 + [98.0] * 30) == []


@given(st.lists(st.floats(1e-3, 1e6), max_size=40))
def test_shifts_are_large_lasting_and_in_order(values):
    shifts = find_shifts(values)
    assert all(abs(shift.ratio - 1) >= 0.05 and shift.end - shift.start >= 3 for shift in shifts)
    assert [shift.start for shift in shifts] == sorted({shift.start for shift in shifts})
