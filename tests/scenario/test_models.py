"""What is said of a model before anything is installed."""

import pytest


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--shrink", "/data/gone"], "as in /data/gone=qwen2"),
        (["--shrink", "a/b=gone.json"], "no such file"),
        (["--shrink", "catalog"], "holds no config.json"),
        (["--shrink", "a/b="], "ID=SOURCE"),
        (["--shrink", "a/b", "scale=dummy", "layers=-1"], "a whole number"),
        (["scale=dummy"], "scale"),
        (["--control", "count=1"], "give the scenario's own value too"),
    ],
)
def test_bad_usage(lab, words, told):
    lab.repro("check", "--before", "toy==1.0", *words, "--", "true").assert_refused(told)


@pytest.mark.parametrize(
    ("word", "told"),
    [
        ("num_beam=2", "num_beams"),
        ("inputs=audio", "image"),
        ("backend=verl", "transformers"),
        ("model=./gone", "no such file"),
        ("--shrink=a/b", "model=SOURCE"),
    ],
)
def test_bad_keys_of_a_workload(lab, word, told):
    lab.repro("check", "generate", "--before", "toy==1.0", word).assert_refused(told)


@pytest.mark.slow
@pytest.mark.parametrize("words", [("--shrink", "a/b=qwen2"), ()])
def test_a_side_needs_transformers_to_build_one(lab, words):
    lab.write("bug.py", "import repro_probe as probe\nprobe.model('qwen2')")
    result = lab.repro("check", "bug.py", "--before", "toy==1.0", "--json", *words)
    assert (result.status, "add them with --with" in result.sides["before"]["error"]["message"]) == (3, True)


@pytest.mark.slow
def test_at_full_scale_nothing_is_stood_in(lab):
    lab.write("bug.py", "import repro_probe as probe\nassert probe.model('a/b') == 'a/b'")
    result = lab.repro("check", "bug.py", "--before", "toy==1.0", "--shrink", "a/b", "scale=full", "--json")
    assert (result.sides["before"]["outcome"], result.comparison["stand_ins"]) == ("pass", [])
