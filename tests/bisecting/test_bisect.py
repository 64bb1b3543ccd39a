import pytest

from support import toy

pytestmark = pytest.mark.slow

SCRIPT = "import toy\ntoy.mean([])\n"
OTHER_FAILURE = "raise KeyError"


def publish(lab, bodies):
    for version, body in bodies.items():
        lab.index.add("toy", version, toy.files(body), ["bolt"])


def bisect(lab, bad, good, *words, subject="bug.py"):
    lab.write("bug.py", SCRIPT)
    return lab.repro("bisect", subject, "--package", "toy", "--bad", bad, "--good", good, "--json", *words)


def ends(result):
    return result.status, result.json["bad"], result.json["good"]


def test_it_finds_the_fix_among_real_releases(lab):
    publish(lab, {f"1.{minor}": toy.BUGGY if minor < 10 else toy.RIGHT for minor in range(1, 14)})
    publish(lab, {"1.10rc1": toy.RIGHT})
    lab.index.add("toy", "1.9.1", toy.files(toy.RIGHT), yanked=True)
    result = bisect(lab, "1.0", "2.0")
    assert ends(result) == (0, "1.9", "1.10")
    assert [step["version"] for step in result.json["steps"][:2]] == ["1.0", "2.0"]
    assert len(result.json["steps"]) <= 6
    assert "installing" not in bisect(lab, "1.9", "1.10").err


def test_it_finds_what_brought_a_catalog_bug_and_a_mask_is_not_good(lab):
    lab.bug()
    publish(lab, {"2.1": toy.RIGHT, "2.2": toy.MASK, "2.3": toy.BUGGY, "2.4": toy.BUGGY})
    result = bisect(lab, "2.4", "2.0", subject="toy")
    assert ends(result) == (3, "2.3", "2.1")
    assert (result.json["change"], result.json["untested"]) == ("introduced", ["2.2"])


def test_it_steps_around_releases_that_cannot_be_judged_and_says_what_is_left(lab):
    publish(lab, {"1.1": OTHER_FAILURE, "1.2": toy.BUGGY, "1.4": OTHER_FAILURE, "1.5": toy.RIGHT})
    lab.index.add("toy", "1.3", toy.files(toy.RIGHT), tag="cp38-cp38-win32")
    result = bisect(lab, "1.0", "2.0")
    assert ends(result) == (3, "1.2", "1.5")
    assert "in the range after 1.2, up to 1.5; could not judge 1.3, 1.4" in result.json["conclusion"]


def test_both_ends_are_verified(lab):
    publish(lab, {"1.1": toy.BUGGY})
    for bad, good, said in (
        ("2.0", "1.0", "2.0 was given as bad, but it passes"),
        ("1.0", "1.1", "shows the bug"),
    ):
        result = bisect(lab, bad, good)
        assert ends(result) == (1, None, None)
        assert said in result.json["conclusion"]
    bisect(lab, "1.0", "2.1").assert_refused("unknown release of toy '2.1'")


@pytest.mark.parametrize("brought", [False, True])
def test_it_bisects_commits_and_leaves_the_checkout_alone(lab, brought):
    old, new = (toy.RIGHT, toy.BUGGY) if brought else (toy.BUGGY, toy.RIGHT)
    commits = [lab.commit(body, under="python") for body in (old, old, OTHER_FAILURE, old, new, new)]
    lab.write("repo/python/toy/core.py", "work in progress")
    state = {path: path.read_bytes() for path in lab.root.glob("repo/**/*") if path.is_file()}
    result = bisect(lab, *[commits[0], "main"][:: -1 if brought else 1], "--repo", "repo")
    assert ends(result) == (0, *commits[3:5][:: -1 if brought else 1])
    assert state == {path: path.read_bytes() for path in lab.root.glob("repo/**/*") if path.is_file()}


def test_commits_that_cannot_be_judged_leave_a_range(lab):
    commits = [lab.commit(body) for body in (toy.BUGGY, OTHER_FAILURE, OTHER_FAILURE, toy.RIGHT)]
    result = bisect(lab, commits[0], "HEAD", "--repo", "repo")
    assert (*ends(result), result.json["untested"]) == (3, commits[0], commits[3], commits[1:3])


def test_a_parent_that_cannot_be_judged_is_spoken_for_by_its_other_child(lab):
    root, parent, bug = map(lab.commit, (toy.RIGHT, OTHER_FAILURE, toy.BUGGY))
    lab.git("checkout", "--quiet", "-b", "side", parent)
    for _ in range(3):  # so that the branch's tip is the only midpoint, and git tries it first
        lab.commit(toy.RIGHT)
    lab.git("checkout", "--quiet", "main")
    lab.git("merge", "--strategy=ours", "--no-edit", "side")
    for _ in range(2):
        lab.commit(toy.BUGGY)
    assert ends(bisect(lab, "main", root, "--repo", "repo")) == (0, bug, parent)


def test_a_dependency_that_differs_at_the_boundary_is_named(lab):
    assert "bolt 2.0 → 1.0" in bisect(lab, "1.0", "2.0").json["notes"][0]


def test_a_branch_from_before_the_bug_is_not_taken_for_the_fix(lab):
    root, bug, fix = (lab.commit(body) for body in (toy.RIGHT, toy.BUGGY, f"{toy.RIGHT}  # again"))
    lab.git("checkout", "--quiet", "-b", "docs", root)
    for number in range(4):
        lab.commit(toy.RIGHT, f"docs {number}")
    lab.git("checkout", "--quiet", "main")
    lab.git("merge", "--no-edit", "docs")
    assert ends(bisect(lab, bug, "main", "--repo", "repo")) == (0, bug, fix)


@pytest.mark.parametrize(
    "options", [["--filter=blob:none"], ["--filter=tree:0"], ["--filter=blob:none", "--depth=5"]]
)
def test_a_partial_clone_is_bisected_and_stays_as_it_is(lab, options):
    bodies = [toy.BUGGY] * 3 + [toy.RIGHT] * 3
    commits = [lab.commit(f"{body}  # {number}") for number, body in enumerate(bodies)]
    lab.git("tag", "--message", "a release", "v1", commits[2])
    lab.git("config", "uploadpack.allowFilter", "true")
    lab.git("clone", "--quiet", *options, (lab.root / "repo").as_uri(), lab.root / "partial")
    state = sorted(lab.root.glob("partial/**/*"))
    assert ends(bisect(lab, commits[1], "main", "--repo", "partial")) == (0, *commits[2:4])
    assert state == sorted(lab.root.glob("partial/**/*"))
