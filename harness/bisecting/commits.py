"""Bisecting commits with `git bisect`, in a clone, so that the user's checkout is not touched."""

import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path

from harness.bisecting.trials import Boundary, State, Trials
from harness.environment.tools import git
from harness.errors import InputError, SetupError
from harness.scenario.sides import Side

_ONLY_SKIPPED_LEFT = 2


def bisect_commits(
    trials: Trials, repo: Path, bad: str, good: str, side_for: Callable[[Path, date], Side]
) -> Boundary:
    bad, good = _commit(repo, bad), _commit(repo, good)
    old = git(repo, "merge-base", bad, good, tolerate=1).strip()
    if bad == good or old not in (bad, good):
        raise InputError("one of --bad and --good must be an ancestor of the other")
    new = good if old == bad else bad
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as scratch:
        top, inner = git(repo, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
        git(repo, "clone", "--shared", "--no-checkout", top, scratch)
        clone = Path(scratch)

        def side_at(commit: str) -> tuple[str, Side]:
            # A work tree for each, as a side is known by its folder.
            tree = clone / "trees" / commit
            git(clone, "worktree", "add", "--detach", tree, commit)
            day = date.fromisoformat(git(clone, "show", "--no-patch", "--format=%cs", commit).strip())
            return commit, side_for(tree / inner, day)

        trials.verify_ends(side_at(bad), side_at(good))
        terms: dict[State, str] = {
            "bad": "old" if old == bad else "new",
            "good": "new" if old == bad else "old",
        }
        git(clone, "bisect", "start", "--no-checkout", "--term-old=old", "--term-new=new", new, old)
        # A branch that forked before the old end may never have had the old behaviour. Its commits
        # count as old, so that what it changed is put down to the merge.
        on_path = {old, *git(clone, "rev-list", "--ancestry-path", f"{old}..{new}").split()}
        seen = {old, new}
        while (commit := _commit(clone, "BISECT_HEAD")) not in seen:
            seen.add(commit)
            term = "old"
            if commit in on_path:
                term = terms.get(trials.run(*side_at(commit)), "skip")
                git(clone, "worktree", "remove", "--force", clone / "trees" / commit)
            git(clone, "bisect", term, tolerate=_ONLY_SKIPPED_LEFT)
        new = _commit(clone, "refs/bisect/new")
        olds = git(clone, "for-each-ref", "--format=%(objectname)", "refs/bisect/old-*").split()
        left = git(clone, "rev-list", "--reverse", "--topo-order", new, "--not", *olds).split()
        old = next(each for each in git(clone, "rev-parse", f"{left[0]}^@").split() if each in on_path)
        if old not in seen and terms.get(trials.run(*side_at(old))) != "old":
            raise SetupError(f"the bug comes and goes more than once: {old} is not as its descendants are")
    if terms["bad"] == "old":
        return Boundary(old, new, "fixed", tuple(left[:-1]))
    return Boundary(new, old, "introduced", tuple(left[:-1]))


def _commit(repo: Path, name: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
    except SetupError as error:
        raise InputError(f"{repo}: no commit {name!r} ({error})") from error
