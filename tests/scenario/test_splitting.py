"""Whichever hunks are taken out, the others make the very changes that they made before."""

import difflib

from hypothesis import assume, given
from hypothesis import strategies as st

from harness.environment.hunks import apply_hunks
from harness.model import Patch
from harness.scenario.diffs import commits_of, paths_of
from harness.scenario.splitting import pieces_of, without
from harness.text import exact_bytes, exact_text

COMMIT = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: a change\n\n"
NO_NEWLINE = "\n\\ No newline at end of file\n"
LINES = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "--- c\n", "@@ d\n", "e\x0cf\n", "\udce9\n"]), max_size=25
)


def applied(patches, text):
    for file in (file for patch in patches for commit in commits_of(patch) for file in commit):
        text = exact_text(apply_hunks(exact_bytes(text), file))
    return text


def some_of(data, items):
    return [each for each in items if data.draw(st.booleans())]


@given(LINES, LINES, st.integers(0, 3), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.data())
def test_a_diff_less_some_hunks_gives_the_mix_of_both_files(old, new, context, ending, is_cut, data):
    old, new = ([line.replace("\n", ending) for line in each] + ["end"] * is_cut for each in (old, new))
    assume(old != new)
    lines = difflib.unified_diff(old, new, "a/x", "b/x", n=context)
    patches = [Patch("x", "".join(each if each.endswith("\n") else each + NO_NEWLINE for each in lines))]
    pieces = list(pieces_of(patches))
    taken = some_of(data, pieces)
    expected, groups = list(old), list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(context))
    for piece, group in reversed(list(zip(pieces, groups, strict=True))):
        if piece not in taken:
            expected[group[0][1] : group[-1][2]] = new[group[0][3] : group[-1][4]]
    assert applied(without(patches, taken), "".join(old)) == "".join(expected)


def test_commits_stay_apart_and_a_patch_with_nothing_left_is_dropped():
    first, second, third = (f"--- a/x\n+++ b/x\n@@ -{at},0 +{at + 1} @@\n+{at}\n" for at in range(3))
    patches = [Patch("series", COMMIT + first + COMMIT + second), Patch("last", third)]
    *_, last = pieces_of(patches)
    (left,) = without(patches, [last])
    assert (left.name, sum(map(bool, commits_of(left))), applied([left], "")) == ("series", 2, "0\n1\n")


def test_a_hunk_that_is_taken_out_still_shows_how_far_the_next_has_moved():
    patches = [Patch("x", "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-top\n+TOP\n@@ -2 +2 @@\n-x\n+y\n")]
    first, _ = pieces_of(patches)
    assert applied(without(patches, [first]), "x\nx\nx\ntop\nx\n") == "x\nx\nx\ntop\ny\n"


def test_a_new_or_deleted_file_goes_whole_and_a_rename_outlasts_its_hunks():
    rename = "diff --git a/{0} b/{1}\nsimilarity index 90%\nrename from {0}\nrename to {1}\n"
    diffs = [
        "diff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n@@ -0,0 +1,1 @@\n+x\n",
        "diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-x\n",
        rename.format("a", "b"),
        rename.format("c", "d") + "--- a/c\n+++ b/d\n@@ -3,0 +4,1 @@\n+x\n",
    ]
    patches = [Patch("x", "".join(diffs))]
    pieces = list(pieces_of(patches))
    assert [(each.file, each.line) for each in pieces] == [("new", 0), ("gone", 1), ("b", 0), ("d", 3)]
    for at in range(3):
        assert without(patches, [pieces[at]]) == (Patch("x", "".join(diffs[:at] + diffs[at + 1 :])),)
    (left,) = without(patches, pieces)
    ((file,),) = commits_of(left)
    assert (list(map(str, paths_of(file))), len(file)) == (["a/c", "b/d"], 0)
