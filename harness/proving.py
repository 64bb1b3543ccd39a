"""`--prove`: take each hunk of a fix out in turn, and judge what is left as a side of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq

from msgspec import structs

from harness import progress
from harness.comparison import compare
from harness.environment.build import Environment
from harness.environment.patching import DoesNotApply
from harness.errors import SetupError
from harness.model import BEFORE, Comparison, Hunk, HunkFinding, Patch, Scenario, Side, Sides
from harness.running.runner import Neighbours
from harness.scenario.splitting import Piece, pieces_of, without
from harness.session import Session
from harness.text import counted
from harness.verdict.hunks import Finding, finding_of
from harness.verdict.judge import Judge


def compare_and_prove(
    scenario: Scenario, session: Session, neighbours: Neighbours | None = None
) -> Comparison:
    def amend(comparison: Comparison) -> Comparison:
        return _with_hunks(scenario, session, neighbours, comparison)

    return compare(scenario, session, neighbours=neighbours, amend=amend if scenario.request.prove else None)


def patch_sides(scenario: Scenario) -> list[Side]:
    return [side for side in scenario.sides if _own_patches(scenario, side)]


def _own_patches(scenario: Scenario, side: Side) -> tuple[Patch, ...]:
    """Those that it shares with `before` set the scene, and are no part of the fix."""
    shared = sum(takewhile(bool, map(eq, scenario.sides[0].patches, side.patches)))
    return side.patches[shared:]


def _with_hunks(
    scenario: Scenario, session: Session, neighbours: Neighbours | None, comparison: Comparison
) -> Comparison:
    results, sides = dict(comparison.sides), patch_sides(scenario)
    notes = [] if sides else ["no side is a patch, so there is nothing to prove"]
    for side in sides:
        result = results[side.name]
        if result.verdict == "fixed":
            hunks = _Proof(scenario, session, neighbours, comparison, side).hunks()
            results[side.name] = structs.replace(result, hunks=hunks)
            notes += (f"{side.name}: {note}" for note in _notes(scenario, hunks))
        elif result.verdict == "unaffected":
            notes.append(f"{side.name}: nothing to prove, as the checks pass without any of the patch")
        else:
            notes.append(f"{side.name}: nothing to prove, as the whole patch is {result.verdict}")
    return structs.replace(comparison, sides=Sides(results.values()), notes=(*comparison.notes, *notes))


def _notes(scenario: Scenario, hunks: Sequence[Hunk]) -> Iterator[str]:
    config = scenario.config
    is_measured = config.ailment or config.max_slowdown is not None or config.max_memory is not None
    if is_measured and any(each.finding == "untested" for each in hunks):
        yield "a hunk that the verdict does not need may still save time or memory"
    if scenario.cell:  # of a sweep, only the grid and the notes are shown
        cell = " ".join(f"{key}={value}" for key, value in scenario.cell.items())
        others = [f"{each.file}:{each.line} is {each.finding}" for each in hunks if not each.needed]
        yield f"with {cell}, {', '.join(others) or 'every hunk is needed'}"


@dataclass(frozen=True)
class _Proof:
    scenario: Scenario
    session: Session
    neighbours: Neighbours | None
    whole: Comparison
    side: Side

    def hunks(self) -> tuple[Hunk, ...]:
        left_out = self._built(self.side).left_out  # a patch that has only these left would be refused
        every = list(pieces_of(_own_patches(self.scenario, self.side)))
        pieces = [each for each in every if each.file not in left_out]
        outside = [each for each in every if each.file in left_out]
        bug, name = self.scenario.bug, self.side.name
        progress.say(f"{bug} {name} is fixed; proving {counted(len(pieces), 'hunk')}")
        singly = {str(number): [each] for number, each in enumerate(pieces, 1)}
        found = dict(zip(pieces, self._find(singly, outside), strict=True))
        # Two hunks may each be enough alone. Whoever deleted both would lose the fix.
        if len(spare := [each for each in pieces if found[each].finding == "untested"]) > 1:
            (together,) = self._find({"untested": spare}, outside)
            if together.finding not in ("untested", "cosmetic"):
                finding: HunkFinding = "redundant" if together.is_needed else "unknown"
                detail = f"without all {len(spare)} hunks that can each go alone: {together.detail}"
                found |= {each: found[each]._replace(finding=finding, detail=detail) for each in spare}
        return tuple(
            Hunk(file=piece.file, line=piece.line, needed=each.is_needed, **each._asdict())
            for piece, each in found.items()
        )

    def _find(self, groups: Mapping[str, Sequence[Piece]], outside: Sequence[Piece]) -> list[Finding]:
        """What taking out each group shows. Those that must be run share one comparison."""
        sides = [self._side_without(label, [*pieces, *outside]) for label, pieces in groups.items()]
        known = [self._without_running(side) for side in sides]
        to_run = [side for side, found in zip(sides, known, strict=True) if not found]
        results = self._compare(to_run) if to_run else self.whole.sides
        return [
            found or finding_of(results[BEFORE], results[side.name], "".join(each.added for each in pieces))
            for side, found, pieces in zip(sides, known, groups.values(), strict=True)
        ]

    def _side_without(self, label: str, pieces: Sequence[Piece]) -> Side:
        own = _own_patches(self.scenario, self.side)
        patches = (*self.side.patches[: -len(own)], *without(own, pieces))
        return replace(self.side, name=f"{self.side.name}.without-{label}", patches=patches, expect=None)

    def _without_running(self, side: Side) -> Finding | None:
        try:
            code = self._built(side).digest
        except DoesNotApply as error:
            return Finding("supporting", str(error))
        except SetupError as error:
            return Finding("unknown", str(error))
        if code == self._built(self.side).digest:
            return Finding("cosmetic")
        if code == self._built(self.scenario.sides[0]).digest and not side.settings:
            return Finding("tested", f"what is left is the code of {BEFORE}")
        return None

    def _built(self, side: Side) -> Environment:
        return self.session.builder.build(self.scenario.config, side, self.whole.device)

    def _compare(self, sides: Sequence[Side]) -> Sides:
        config, before = self.scenario.config, self.whole.sides[BEFORE]
        # A bug that shows only at times may pass these sides by, unless they too run often enough.
        repeats = before.runs if 0 < before.failures < before.runs else config.repeats
        config = structs.replace(
            config, repeats=repeats, timing_seconds=0, max_slowdown=None, max_memory=None, trace=False
        )
        step = replace(
            self.scenario,
            config=config,
            sides=(self.scenario.sides[0], *sides),
            request=structs.replace(self.scenario.request, trace=False),
            is_step=True,
        )
        return compare(step, self.session, Judge(self.whole.signature), self.neighbours).sides
