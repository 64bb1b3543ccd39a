"""The rules of history, on made-up nights. One letter stands for a night's verdict."""

import shutil
from datetime import UTC, datetime

import pytest

from benchmarks.nights import write_night
from harness.history.changes import find_changes
from harness.results.folder import ResultsFolder
from harness.results.reading import load_history

VERDICTS = {"f": "fixed", "n": "not-fixed", "m": "masked", "?": "inconclusive"}


class Nights:
    def __init__(self, results):
        self.results, self.count = results, 0

    def add(self, letters, side="after", **more):
        for letter in letters:
            self.count += 1
            write_night(self.results, self.count, {"before": "reproduced", side: VERDICTS[letter]}, **more)

    def releases(self, letters):
        for letter in letters:
            self.add(letter, "latest", packages={"toy": f"{self.count + 1}.0", "bolt": "1.0"})

    def changes(self):
        return find_changes(load_history(self.results))

    def news(self):
        return [(change.headline, change.is_open) for change in self.changes()]

    def open(self):
        return [change.headline for change in self.changes() if change.is_open]

    def accept(self):
        (change,) = (each for each in self.changes() if each.is_open)
        ResultsFolder(self.results).append(change.acceptance("known", datetime.now(UTC)))


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


FLAKY = "flaky: {} flips between fixed and masked, with nothing changed"


@pytest.mark.parametrize(
    ("letters", "news"),
    [
        ("fff", []),
        ("f?f", []),
        ("ff?", [("timed out", True)]),
        ("ffmm?m", [("fixed → masked", True)]),
        ("mm", [("masked, which is not what its config expects", True)]),
        ("ffmf", [(FLAKY.format(2), False)]),
        ("ffmfm", [(FLAKY.format(3), True)]),
        ("fmf" + "m" * 7, [("fixed → masked", True), (FLAKY.format(3), False)]),
        ("fmn", [("masked → not-fixed", True), ("fixed → masked", False)]),
    ],
)
def test_a_pinned_side(nights, letters, news):
    nights.add(letters)
    assert nights.news() == news


@pytest.mark.parametrize(
    ("letters", "news"),
    [
        ("nn", []),
        ("nnf", [("upstream fixed this in toy 3.0", False)]),
        ("ff", [("upstream fixed this in toy 1.0 or earlier", False)]),
        ("nfnn", [("the bug is back in toy 3.0", True), ("upstream fixed this in toy 2.0", False)]),
        ("nm", [("masked in toy 2.0", True)]),
        ("nmn", [("fails as reported again in toy 3.0", False), ("masked in toy 2.0", False)]),
    ],
)
def test_the_latest_side(nights, letters, news):
    nights.releases(letters)
    assert nights.news() == news


def test_packages_are_compared_with_the_last_good_night(nights):
    nights.releases("ff?mn")
    assert nights.changes()[0].packages == {"toy": ("2.0", "5.0")}


def test_a_bug_that_stops_reproducing_is_one_change(nights):
    nights.add("ff")
    write_night(nights.results, 9, {"before": "passes", "after": "unaffected"})
    assert nights.news() == [("no longer reproduces: it passes", True)]


@pytest.mark.parametrize(
    "other",
    [
        {"cpu": "a slower CPU"},
        {"cores": 2},
        {"method": "all calls"},
        {"models": ("llama",)},
        {"device": "cuda", "gpus": [{"index": 0, "uuid": "", "name": "H100", "memory_bytes": 1}]},
        {"params": {"scale": "tiny", "dtype": "bfloat16"}},
        {"env": "host"},
        {"command": "repro run toy --fix mine.patch"},
        {"command": "repro bisect toy"},
    ],
)
def test_series_are_never_mixed(nights, other):
    nights.add("f" * 10)
    nights.add("f" * 5, rate=50, **other)
    assert nights.news() == []


def test_a_slowdown_is_open_until_it_is_made_up(nights):
    nights.add("f" * 10)
    nights.add("ff", rate=90)
    assert nights.news() == []
    nights.add("f", rate=90)
    assert nights.open() == ["10% slower: 100 → 90 means/s"]
    nights.add("fff")
    assert nights.news() == [("11% faster: 90 → 100 means/s", False), ("10% slower: 100 → 90 means/s", False)]


def test_a_rise_in_memory_is_open_until_it_is_accepted_and_a_fall_is_only_news(nights):
    nights.add("f" * 10, mib={"host": 500, "gpu": 4000})
    nights.add("fff", mib={"host": 400, "gpu": 5000})
    assert nights.news() == [
        ("25% more GPU memory: 4,000 → 5,000 MiB", True),
        ("20% less host memory: 500 → 400 MiB", False),
    ]
    nights.accept()
    nights.add("fff", mib={"host": 400, "gpu": 5000})
    assert nights.open() == []


def test_a_few_megabytes_are_no_shift(nights):
    nights.add("f" * 10, mib={"host": 30})
    nights.add("fff", mib={"host": 40})
    assert nights.news() == []


def test_accepting_a_slowdown_does_not_accept_the_next(nights):
    for count, rate in ((10, 100), (6, 90), (2, 70)):
        nights.add("f" * count, rate=rate)
    nights.accept()
    assert nights.open() == []
    nights.add("f", rate=70)
    assert nights.open() == ["22% slower: 90 → 70 means/s"]


def test_an_acceptance_holds_for_that_change_alone(nights):
    nights.releases("fnn")
    nights.accept()
    nights.releases("n?n")
    assert nights.open() == []
    nights.releases("fn")
    assert nights.open() == ["the bug is back in toy 8.0"]


def test_an_acceptance_outlasts_merging_and_pruning(nights):
    nights.add("mmm")
    nights.accept()
    shutil.rmtree(min(nights.results.iterdir()))
    assert nights.open() == []
    write_night(nights.results / "other", -5, {"before": "reproduced", "after": "masked"})
    assert nights.open() == []


def test_accepted_flakiness_does_not_cover_a_lasting_failure(nights):
    nights.add("fmfm")
    nights.accept()
    nights.add("ffm")
    assert nights.open() == []
    nights.add("m" * 6)
    assert nights.open() == ["fixed → masked"]


def test_accepted_flakiness_ends_with_its_spell(nights):
    nights.add("fmfm")
    nights.accept()
    nights.add("f" * 10 + "mfmm")
    assert nights.open() == [FLAKY.format(3)]


def test_an_acceptance_does_not_cover_another_way_of_failing(nights):
    nights.add("fm")
    nights.accept()
    nights.add("m", message="another detail")
    assert nights.open() == []
    nights.add("m", check="sum is right")
    assert nights.open() == ["fixed → masked"]
    nights.accept()
    assert nights.open() == []


def test_other_hardware_knows_that_upstream_had_fixed_it(nights):
    nights.releases("nf")
    nights.add("n", "latest", packages={"toy": "3.0"}, cpu="a new runner")
    assert nights.open() == ["the bug is back in toy 3.0"]


def test_a_lucky_pass_is_no_fix_by_upstream(nights):
    nights.add("nnf", "latest", packages={"toy": "2.0"})
    assert nights.news() == [
        ("passes in toy 2.0, which has the bug: luck, or a change in something else", False)
    ]
    nights.releases("n")
    assert nights.open() == []


def test_a_fix_by_upstream_after_a_lucky_pass_is_still_news(nights):
    nights.add("nf", "latest", packages={"toy": "2.0"})
    nights.releases("f")
    assert nights.news()[0] == ("upstream fixed this in toy 3.0", False)


def test_no_fix_is_put_down_to_a_release_that_is_not_known(nights):
    nights.releases("n")
    nights.add("f", "latest", packages={})
    assert nights.news() == [("passes, in a release whose record is lost", False)]
