"""Sound architectures, each of which needs a rule of its own, raise no alarm in `generate`."""

import pytest

import harness

pytestmark = [pytest.mark.catalog, pytest.mark.fixes]

RELEASE = "transformers==5.27.1"


@pytest.mark.parametrize(
    ("inputs", "outcomes"),
    [
        ("text", {"t5gemma": "pass", "inkling_text": "pass", "xlnet": "pass", "kosmos-2": "skipped"}),
        ("image", {"pix2struct": "pass"}),
    ],
)
def test_sound_architectures_raise_no_alarm(tmp_path, inputs, outcomes):
    keys = [f"model={','.join(outcomes)}", f"inputs={inputs}", "new_tokens=4", "timing_seconds=0"]
    found = harness.check("generate", overrides=keys, before=RELEASE, results=tmp_path)
    assert [each.sides["before"].outcome for each in found] == list(outcomes.values())
