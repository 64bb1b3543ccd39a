"""Searching commits with `git bisect`, in a clone, so that the user's checkout is not touched."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

from msgspec import structs

from harness.bisecting.steps import Boundary, Candidate, Walk
from harness.environment.cloning import clone_into
from harness.environment.index import end_of
from harness.environment.tools import git
from harness.errors import InputError, SetupError
from harness.model import Checkout, Culprit, Mark, Side
from harness.scenario.ends import date_in

_ONLY_SKIPPED_LEFT = 2


def bisect_commits(walk: Walk, start: Side, package: str, repo: Path, good: str, bad: str) -> list[Boundary]:
    bad, good = _commit_given(repo, bad), _commit_given(repo, good)
    old = git(repo, "merge-base", bad, good, tolerate=1).strip()
    if bad == good or old not in (bad, good):
        raise InputError("one of --bad and --good must be an ancestor of the other")
    with tempfile.TemporaryDirectory(prefix="mlrepro-") as scratch:
        top, inner = git(repo, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
        clone_into(Path(scratch), Path(top))
        clone = _Clone(Path(scratch), inner, start)
        return walk.find(
            clone.at(good), clone.at(bad), lambda: [_closest(walk, clone, package, good, bad, old)]
        )


@dataclass(frozen=True)
class _Clone:
    path: Path
    inner: str
    """The project's folder within it."""
    start: Side

    def at(self, commit: str) -> Candidate:
        return Candidate(commit, lambda: self._side(commit))

    def _side(self, commit: str) -> Side:
        # A work tree for each, as a side is known by its folder.
        if not (tree := self.path / "trees" / commit).exists():
            git(self.path, "worktree", "add", "--force", "--detach", tree, commit)
        day = date.fromisoformat(git(self.path, "show", "--no-patch", "--format=%cs", commit).strip())
        packages = structs.replace(self.start.packages, as_of=day + timedelta(days=1))
        return replace(self.start, sources=(Checkout(tree / self.inner),), packages=packages)


def _closest(walk: Walk, clone: _Clone, package: str, good: str, bad: str, old: str) -> Boundary:
    path, is_fix = clone.path, old == bad
    new = good if is_fix else bad
    terms: dict[Mark, str] = {"bad": "old", "good": "new"} if is_fix else {"bad": "new", "good": "old"}
    git(path, "bisect", "start", "--no-checkout", "--term-old=old", "--term-new=new", new, old)
    # A branch that forked before the old end may never have had the old behaviour. Its commits
    # count as old, so that what it changed is put down to the merge.
    on_path = {old, *git(path, "rev-list", "--ancestry-path", f"{old}..{new}").split()}
    seen = {old, new}
    while (commit := _commit(path, "BISECT_HEAD")) not in seen:
        seen.add(commit)
        term = terms.get(walk.mark(clone.at(commit)), "skip") if commit in on_path else "old"
        shutil.rmtree(path / "trees", ignore_errors=True)
        git(path, "bisect", term, tolerate=_ONLY_SKIPPED_LEFT)
    new = _commit(path, "refs/bisect/new")
    olds = git(path, "for-each-ref", "--format=%(objectname)", "refs/bisect/old-*").split()
    left = git(path, "rev-list", "--reverse", "--topo-order", new, "--not", *olds).split()
    old = next(each for each in git(path, "rev-parse", f"{left[0]}^@").split() if each in on_path)
    tried = old
    if (term := terms.get(walk.mark(clone.at(old)), "skip")) == "new":
        raise SetupError(f"the bug comes and goes more than once: {old} is not as its descendants are")
    if term == "skip":  # a descendant on another branch spoke for it
        tried = next(each for each in olds if git(path, "merge-base", old, each).strip() == old)
    good, bad = (new, tried) if is_fix else (tried, new)
    culprit = Culprit(package, new, old) if is_fix else Culprit(package, old, new)
    return Boundary(clone.at(good), clone.at(bad), culprit, tuple(left[:-1]), is_fix)


def _commit_given(repo: Path, name: str) -> str:
    """A date stands for the last commit of that day on the current branch."""
    if not (day := date_in(name)):
        return _commit(repo, name)
    if found := git(repo, "rev-list", "-1", "--first-parent", f"--before={end_of(day)}", "HEAD").strip():
        return found
    raise InputError(f"{repo}: no commit is as old as {day}")


def _commit(repo: Path, name: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
    except SetupError as error:
        raise InputError(f"{repo}: no commit {name!r} ({error})") from error
