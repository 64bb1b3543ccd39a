"""How llava-image-cache tells the width of a cache's key. This needs no release, so it is a quick test."""

import random
import runpy

import pytest

from harness.scenario.catalog import BUILTIN

bits_of = runpy.run_path(str(BUILTIN / "repros/llava-image-cache/widths.py"))["bits_of"]


def hashes(seed):
    chance = random.Random(seed)
    return [chance.getrandbits(64) for _ in range(6000)]


@pytest.mark.parametrize("bits", [12, 20, 24, 29, 30, 60])
def test_a_hash_that_is_cut_short_shows_its_width_however_it_is_shifted(bits):
    for shown in (lambda key: key, lambda key: -1 - key, lambda key: 32_000 + 13 * key):
        assert round(bits_of([(shown(each % 2**bits),) for each in hashes(bits)])) == bits


@pytest.mark.parametrize("seed", range(5))
def test_20_bits_show_through_any_scrambling(seed):
    for scrambled in (lambda key: pow(key, 5, 2**61 - 1), hex):
        assert bits_of([(scrambled(each % 2**20),) for each in hashes(seed)]) < 22


def test_several_ids_add_up_unless_they_repeat():
    assert round(bits_of([(each % 2**13, each >> 51) * 4 for each in hashes(0)])) == 26


def test_ids_that_are_handed_out_in_turn_have_no_limit():
    assert bits_of([(2**20 + number,) for number in range(6000)]) > 64
