"""From a request to bisect to its conclusion."""

from pathlib import Path

from harness.bisecting.commits import bisect_commits
from harness.bisecting.releases import bisect_releases
from harness.bisecting.steps import Walk, WrongEnd
from harness.errors import InputError
from harness.model import SAYS_NOTHING, Bisection, BisectRequest, Scenario, Status
from harness.session import Session


def search(request: BisectRequest, scenario: Scenario, session: Session) -> Bisection:
    if ailment := scenario.config.ailment:
        raise InputError(
            f"{scenario.bug}: a bisection judges each step by how it fails, and `signature.{ailment}` fails "
            "none; give the releases to `repro run` as several --fix"
        )
    walk, package = Walk(scenario, session), request.package
    try:
        if request.repo:
            found = bisect_commits(walk, Path(request.repo).absolute(), request.bad, request.good)
        else:
            found = bisect_releases(walk, package, request.bad, request.good)
    except WrongEnd as error:
        status = Status.COULD_NOT_TELL if walk.steps[-1].outcome in SAYS_NOTHING else Status.UNEXPECTED
        return Bisection(package=package, steps=tuple(walk.steps), conclusion=str(error), status=status)
    fixed = found.old_is == "bad"
    place = f"{found.new} (last {found.old_is}: {found.old})"
    if found.untested:
        place = f"the range after {found.old}, up to {found.new}; could not judge {', '.join(found.untested)}"
    return Bisection(
        package=package,
        bad=found.old if fixed else found.new,
        good=found.new if fixed else found.old,
        change="fixed" if fixed else "introduced",
        untested=found.untested,
        steps=tuple(walk.steps),
        conclusion=f"{package}: the bug was {'fixed' if fixed else 'introduced'} in {place}",
        status=Status.COULD_NOT_TELL if found.untested else Status.AS_EXPECTED,
    )
