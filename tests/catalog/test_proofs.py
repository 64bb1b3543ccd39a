"""The checks of each bug need every hunk of our patch for it."""

import pytest

import harness
from harness.scenario.catalog import BUILTIN

pytestmark = [pytest.mark.catalog, pytest.mark.fixes]

CASES = [(path.parent.name, ()) for path in sorted(BUILTIN.glob("repros/*/fix.patch"))]


@pytest.mark.parametrize(("bug", "overrides"), [*CASES, ("llava-image-cache", ("neighbours=true",))])
def test_every_hunk_is_needed(tmp_path, bug, overrides):
    overrides = [*overrides, "timing_seconds=0"]
    (comparison,) = harness.run(bug, overrides=overrides, sides="after", prove=True, results=tmp_path)
    hunks = comparison.sides["after"].hunks
    assert hunks, comparison.notes
    assert [each for each in hunks if not each.needed] == []
