"""Searches between two environments, on packages that are published for each test."""

import shlex

import pytest

from support import toy

pytestmark = pytest.mark.slow

SCRIPT = """
from importlib.metadata import distributions
have = {{each.name: float(each.version) for each in distributions()}}
{more}
assert not ({is_bad})
"""


def publish(lab, name, releases):
    """`releases` maps each version to what it requires."""
    for version, requires in releases.items():
        lab.index.add(name, version, {f"{name}.py": ""}, requires)


def search(lab, good, bad, is_bad, more=""):
    lab.write("bug.py", SCRIPT.format(is_bad=is_bad, more=more))
    for file, pins in (("good.txt", good), ("bad.txt", bad)):
        lab.write(file, "".join(f"{name}=={version}\n" for name, version in pins.items()))
    return lab.repro("bisect", "bug.py", "--good", "good.txt", "--bad", "bad.txt", "--json")


def culprits(result):
    return result.status, [(each["package"], each["good"], each["bad"]) for each in result.json["culprits"]]


def test_one_culprit_among_64_takes_at_most_12_runs(lab):
    names = [f"p{number}" for number in range(64)]
    for name in names:
        publish(lab, name, {"1.0": [], "2.0": []})
    result = search(lab, dict.fromkeys(names, "1.0"), dict.fromkeys(names, "2.0"), "have['p41'] == 2")
    assert culprits(result) == (0, [("p41", "1.0", "2.0")])
    assert len(lab.records()) <= 12
    assert "64 packages changed" in result.err and "step 3, good.txt with 32 of the 64 changes" in result.err


def test_a_bug_that_needs_two_changes_gets_the_releases_of_both_and_is_stored(lab):
    for name in "abc":
        publish(lab, name, {version: [] for version in ("1.0", "2.0", "3.0", "4.0")})
    result = search(
        lab, dict.fromkeys("abc", "1.0"), dict.fromkeys("abc", "4.0"), "have['a'] + have['c'] >= 7"
    )
    assert culprits(result) == (0, [("a", "2.0", "3.0"), ("c", "3.0", "4.0")])
    (stored,) = lab.records("search")
    assert stored["found"] == result.json
    assert shlex.split(stored["command"])[:2] == ["repro", "bisect"]
    assert "the bug needs all of a 2.0 → 3.0, and c 3.0 → 4.0" in lab.repro("history").out


@pytest.mark.parametrize(
    ("is_bad", "culprit"),
    [("'new' in have", ("new", None, "1.0")), ("'old' not in have", ("old", "1.0", None))],
)
def test_a_package_that_was_added_or_removed(lab, is_bad, culprit):
    for name in ("new", "old"):
        publish(lab, name, {"1.0": []})
    result = search(lab, {"old": "1.0", "bolt": "1.0"}, {"new": "1.0", "bolt": "2.0"}, is_bad)
    assert culprits(result) == (0, [culprit])


@pytest.mark.parametrize(
    ("is_bad", "culprit"),
    [
        ("have['model'] >= 3", ("model", "2.0", "3.0")),
        ("have['model'] >= 4", ("model", "3.0", "4.0")),
        ("have['words'] >= 2.1", ("words", "2.0", "2.1")),
    ],
)
def test_of_packages_that_move_together_only_the_one_at_fault_is_named(lab, is_bad, culprit):
    old, new = ["words>=1,<2"], ["words>=2,<3"]
    publish(lab, "model", {"1.0": old, "2.0": old, "3.0": new, "4.0": new})
    publish(lab, "words", {version: [] for version in ("1.0", "2.0", "2.1", "2.2")})
    refuses = "if (have['model'] < 3) != (have['words'] < 2): raise ImportError('these do not fit')"
    result = search(lab, {"model": "1.0", "words": "1.0"}, {"model": "4.0", "words": "2.2"}, is_bad, refuses)
    assert culprits(result) == (0, [culprit])


def test_a_mix_that_breaks_declared_bounds_is_not_held_against_a_package(lab):
    old, new = ["words>=1,<2"], ["words>=2,<3"]
    publish(lab, "model", {"1.0": old, "3.0": new, "4.0": new})
    publish(lab, "words", {"1.0": [], "2.0": []})
    is_bad = "have['model'] == 4 or (have['model'] < 3) != (have['words'] < 2)"
    result = search(lab, {"model": "1.0", "words": "1.0"}, {"model": "4.0", "words": "2.0"}, is_bad)
    assert culprits(result) == (0, [("model", "3.0", "4.0")])


def test_a_package_that_was_brought_along_may_be_needed_too(lab):
    publish(lab, "model", {"1.0": ["words"], "3.0": ["words>=2"], "4.0": ["words>=2"]})
    publish(lab, "words", {version: [] for version in ("1.0", "2.0", "2.1", "2.2")})
    is_bad = "have['model'] == 4 and have['words'] == 2.2"
    result = search(lab, {"model": "1.0", "words": "1.0"}, {"model": "4.0", "words": "2.2"}, is_bad)
    assert culprits(result) == (0, [("model", "3.0", "4.0"), ("words", "2.1", "2.2")])


@pytest.mark.parametrize(
    ("is_bad", "more", "said"),
    [
        ("have['a'] == 2 or have['c'] == 2", "", "there is another cause"),
        (
            "have['a'] == have['c'] == 2",
            "if have['c'] > have['b']: raise OSError",
            "another may be needed too",
        ),
    ],
)
def test_it_says_when_the_culprit_is_not_the_whole_story(lab, is_bad, more, said):
    for name in "abc":
        publish(lab, name, {"1.0": [], "2.0": []})
    result = search(lab, dict.fromkeys("abc", "1.0"), dict.fromkeys("abc", "2.0"), is_bad, more)
    assert said in result.json["conclusion"]


def test_a_missing_module_is_the_bug_only_if_the_good_end_has_it(lab):
    publish(lab, "old", {"1.0": []})
    ends = {"old": "1.0", "bolt": "1.0"}, {"bolt": "2.0"}
    assert culprits(search(lab, *ends, "False", "import old")) == (0, [("old", "1.0", None)])
    assert culprits(search(lab, *ends, "False", "import never")) == (3, [])


def test_an_envfile_wins_over_a_catalog_bugs_pins(lab):
    lab.index.add("bolt", "3.0", {"bolt.py": "raise KeyError('worn')"})
    lab.bug(
        "import bolt", environment={"under_test": ["toy==1.0"], "requirements": ["bolt==1.0"]}, checks=None
    )
    lab.write("good.txt", "toy==2.0\nbolt==1.0\n")
    lab.write("bad.txt", "toy==2.0\nbolt==3.0\n")
    result = lab.repro("bisect", "toy", "--good=good.txt", "--bad=bad.txt", "--new-failure", "--json")
    assert culprits(result) == (0, [("bolt", "2.0", "3.0")])


def test_the_releases_below_a_build_from_a_url_are_searched(lab):
    publish(lab, "a", {"1.0": [], "2.0": [], "3.0": []})
    lab.write("bug.py", SCRIPT.format(is_bad="have['a'] > 1", more=""))
    lab.write("good.txt", "a==1.0\n")
    lab.write("bad.txt", f"a @ {lab.index.url.removesuffix('simple')}files/a-3.0-py3-none-any.whl\n")
    result = lab.repro("bisect", "bug.py", "--good=good.txt", "--bad=bad.txt", "--json")
    assert culprits(result) == (0, [("a", "1.0", "2.0")])


def test_releases_that_cannot_be_judged_leave_a_range(lab):
    publish(lab, "a", {version: [] for version in ("1.0", "2.0", "3.0")})
    result = search(lab, {"a": "1.0"}, {"a": "3.0"}, "have['a'] == 3", "{1: 1, 3: 3}[have['a']]")
    assert culprits(result) == (3, [("a", "1.0", "3.0")])
    assert "a range: could not judge a 2.0" in result.json["conclusion"]


def test_dates_find_a_dependency_that_the_user_never_named(lab):
    lab.index.add("bolt", "3.0", {"bolt.py": "raise KeyError('worn')"}, uploaded="2024-07-01")
    lab.index.add("bolt", "4.0", {"bolt.py": "raise KeyError('worn')"}, uploaded="2024-08-01")
    lab.write("bug.py", "import bolt, toy\n")
    result = lab.repro("bisect", "bug.py", "--with=toy", "--good=2024-02-01", "--bad=2024-09-01", "--json")
    assert culprits(result) == (0, [("bolt", "2.0", "3.0")])


def test_a_catalog_bug_between_dates(lab):
    lab.bug()
    lab.index.add("toy", "3.0", toy.files(toy.BUGGY), ["bolt"], uploaded="2024-07-01")
    result = lab.repro("bisect", "toy", "--good=2024-06-15", "--bad=2024-09-01", "--json")
    assert culprits(result) == (0, [("toy", "2.0", "3.0")])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--good good.txt --bad absent.txt", "absent.txt"),
        ("--good good.txt --bad 2.0", "two releases, or else each as an ENVFILE or a date"),
        ("--good 2024-02-30 --bad 2024-03-01 --with toy", "not a date"),
        ("--good 2024-02-01 --bad 2024-03-01", "--with or --package"),
        ("--good 1.0 --bad 2.0", "give --package"),
        ("--good toy==1.0 --bad toy==2.0", "only its version"),
        ("--package toy --good 1.0 --bad 2.0 --slower 0", "a percentage above 0"),
        ("--package toy --good 1.0 --bad 2.0 --slower 10 --differs", "give one"),
    ],
)
def test_ends_and_flags_that_make_no_search_are_refused(lab, words, said):
    lab.write("bug.py", "import toy\n")
    lab.write("good.txt", "toy==1.0\n")
    lab.repro("bisect", "bug.py", *words.split()).assert_refused(said)
