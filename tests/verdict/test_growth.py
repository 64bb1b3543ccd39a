"""The rules for growth, on made-up readings."""

import math
import random

import pytest

from harness.model import Reading
from harness.verdict.growth import growth_in, is_suspect

KIB, MIB = 1 << 10, 1 << 20
CALLS = range(100, 1601, 100)


def readings(held, noise=0, seed=0, calls=CALLS):
    draw = random.Random(seed)
    return [Reading(at, int(300 * MIB + held(at) + draw.gauss(0, noise)), None) for at in calls]


def finding(*arguments, **options):
    (host,) = growth_in(readings(*arguments, **options))
    return host


@pytest.mark.parametrize(
    ("held", "change"),
    [
        (lambda at: 0, "steady"),
        (lambda at: 4 * KIB * at, "leak"),
        (lambda at: MIB * (at // 250), "leak"),
        (lambda at: 50 * at, "steady"),
        (lambda at: MIB * min(at, 700), "steady"),
        (lambda at: MIB * (at % 400), "steady"),
        (lambda at: MIB * min(at, 1100), "unknown"),
        (lambda at: 50 * MIB * (at > 1200), "unknown"),
        (lambda at: 90 * MIB * (1 - math.exp(-at / 300)), "unknown"),
    ],
    ids=["flat", "leak", "in arenas", "tiny", "cache", "sawtooth", "late cache", "one step", "slowing"],
)
def test_a_leak_keeps_climbing(held, change):
    assert finding(held).change == change


def test_few_readings_tell_nothing():
    assert {finding(held, calls=CALLS[:7]).change for held in (lambda at: 0, lambda at: MIB * at)} == {
        "unknown"
    }


def test_noise_is_hardly_ever_a_leak():
    assert sum(finding(lambda at: 0, 5 * MIB, seed).change == "leak" for seed in range(1000)) <= 1


def test_a_leak_that_noise_hides_is_within_the_bound():
    found = [finding(lambda at: 4 * KIB * at, 2 * MIB, seed) for seed in range(300)]
    hidden = [each for each in found if each.change == "steady"]
    assert len(hidden) > 30
    # A fix must leave room for less than a twentieth of the leak.
    assert all(each.at_most > 4 * KIB / 20 for each in hidden)


def test_a_first_look_suspects_steady_growth_and_not_warm_up():
    assert is_suspect(readings(lambda at: 40 * KIB * at, calls=range(1, 6)))
    assert not is_suspect(readings(lambda at: 20 * KIB * at, calls=range(1, 6)))
    assert not is_suspect(readings(lambda at: MIB * min(at, 3), calls=range(1, 6)))
    assert is_suspect(readings(lambda at: 0, calls=[1]))
