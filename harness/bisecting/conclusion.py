"""What a search found, as a record and in a sentence."""

import math
from collections.abc import Sequence

from msgspec import structs

from harness.bisecting.steps import Boundary, Walk
from harness.model import Bisection, BisectRequest, Culprit, Status
from harness.scenario.ends import names_environments

_SURE = 0.95


def without_culprit(walk: Walk, request: BisectRequest, conclusion: str, status: Status) -> Bisection:
    return Bisection(
        package=request.package,
        steps=tuple(walk.steps.values()),
        conclusion=conclusion,
        notes=tuple(walk.notes),
        is_cut_short=walk.is_cut_short,
        status=status,
    )


def concluded(walk: Walk, request: BisectRequest, boundaries: Sequence[Boundary]) -> Bisection:
    boundaries = sorted(boundaries, key=lambda each: each.culprit.package if each.culprit else "~")
    culprits = tuple(each.culprit for each in boundaries if each.culprit)
    untested = tuple(name for each in boundaries for name in each.untested)
    if names_environments(request):
        needs = "needs all of" if boundaries[1:] else "comes with"
        conclusion = f"{walk.what} {needs} {', and '.join(map(_change, boundaries))}"
    else:
        conclusion = _place(walk.what, boundaries[0], culprits[0])
    conclusion = ". ".join([conclusion, *walk.doubts])
    if walk.confidence:
        conclusion += f". It shows only at times; confidence {math.floor(walk.confidence * 100)}%"
    if walk.is_cut_short:
        conclusion = f"time ran out; so far, {conclusion}"
    is_unsure = untested or walk.is_cut_short or (walk.confidence or 1) < _SURE
    status = Status.COULD_NOT_TELL if is_unsure else Status.AS_EXPECTED
    found = structs.replace(
        without_culprit(walk, request, conclusion, status),
        change="fixed" if boundaries[0].is_fix else "introduced",
        culprits=culprits,
        untested=untested,
        confidence=walk.confidence,
    )
    return structs.replace(found, **structs.asdict(culprits[0])) if culprits else found


def _place(what: str, boundary: Boundary, culprit: Culprit) -> str:
    old, new = (culprit.bad, culprit.good) if boundary.is_fix else (culprit.good, culprit.bad)
    place = f"{new} (last {'bad' if boundary.is_fix else 'good'}: {old})"
    if boundary.untested:
        place = f"the range after {old}, up to {new}; could not judge {', '.join(boundary.untested)}"
    return f"{culprit.package}: {what} was {'fixed' if boundary.is_fix else 'introduced'} in {place}"


def _change(boundary: Boundary) -> str:
    if not (culprit := boundary.culprit):
        return f"one or more of {', '.join(boundary.untested)}, which could not be judged apart"
    left = f"a range: could not judge {', '.join(boundary.untested)}" if boundary.untested else ""
    remarks = "; ".join(filter(None, (left, boundary.remark)))
    return f"{culprit.in_words} ({remarks})" if remarks else culprit.in_words
