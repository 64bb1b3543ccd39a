import pytest

from harness.errors import InputError
from harness.scenario.overrides import parse_sweep
from support import toy


def test_every_cell_runs_on_every_side_and_a_grid_shows_where_the_bug_lives(lab):
    lab.bug(stand_ins=[{"name": "kernel", "detail": "plain Python"}])
    result = lab.repro("run", "toy", "dtype=float32,bfloat16", "count=range(0,3)")
    rows = [line.split() for line in result.out.splitlines()]
    assert result.status == 0
    assert rows[1] == ["side", "dtype", "count=0", "count=1", "count=2"]
    assert ["before", "bfloat16", "BUG", "pass", "pass"] in rows
    assert ["after", "float32", "fixed", "unaffected", "unaffected"] in rows
    assert "kernel: plain Python" in result.out
    assert len(lab.records()) == 6 * 2 * 2
    assert len({record["log"] for record in lab.records() if not record["control"]}) == 6 * 2
    assert "dtype=bfloat16 count=2 " in " ".join(record["command"] for record in lab.records("comparison"))


def test_cells_share_a_control_only_where_it_is_the_same(lab):
    lab.bug()
    lab.run("dtype=float32,bfloat16", "count=0,1", "launcher.jobs=1")
    controls = {(run["side"], run["params"]["dtype"], run["log"]) for run in lab.records() if run["control"]}
    assert len(controls) == len({log for _, _, log in controls}) == 2 * 2


@pytest.mark.slow
def test_a_cell_that_crashes_or_hangs_hurts_no_other(lab):
    script = "import os, time, repro_probe as probe\nprobe.seed == 1 and os.abort()\nprobe.seed == 2 and time.sleep(60)"
    lab.plain_bug(script, preload=["toy"], timeout=2)
    cells = lab.run("seed=0,1,2,3").json["comparisons"]
    assert [cell["sides"][0]["outcome"] for cell in cells] == ["pass", "crash", "timeout", "pass"]


def test_a_sweep_of_settings_must_still_reproduce_the_bug(lab):
    lab.plain_bug("pass")
    assert [lab.run(words).status for words in ("repeats=1,2", "seed=0,1")] == [1, 0]


def test_a_grid_keeps_the_warning_on_a_fix_without_checks(lab):
    lab.bug("import toy\ntoy.mean([])", checks=None, control=None)
    assert lab.repro("run", "toy", "seed=0,1").out.count("no check ran") == 1


def test_a_fix_that_fails_in_one_cell_fails_the_sweep(lab):
    lab.bug()
    result = lab.repro("run", "toy", "count=0,1", *lab.fixes(toy.MASK))
    assert result.status == 1
    assert 'check "mean is right" failed' in result.out


@pytest.mark.parametrize(
    ("words", "hint"),
    [(["count=range(0,1000000000000)"], "more than 10,000"), (["dtype=float32,bf16"], "nearest: bfloat16")],
)
def test_a_bad_sweep_is_refused_before_anything_is_installed(lab, words, hint):
    lab.bug()
    lab.run(*words).assert_refused(hint)
    assert not lab.cache.exists()


@pytest.mark.parametrize(
    ("word", "values", "texts"),
    [
        ("a=4.50,0.10", [4.5, 0.1], ["4.50", "0.10"]),
        ("a=choice(x,'y,z')", ["x", "y,z"], ["x", "y\\,z"]),
        ("a=[1,2],[3]", [[1, 2], [3]], ["[1,2]", "[3]"]),
        ("a=range(1,6,2)", [1, 3, 5], ["1", "3", "5"]),
        ("a=1,1", [1], ["1"]),
    ],
)
def test_sweep_grammar(word, values, texts):
    (axis,) = parse_sweep([word])
    assert ([each.value for each in axis], [each.text for each in axis]) == (values, texts)


@pytest.mark.parametrize(
    "words",
    [
        ["a=range(101)", "b=range(100)"],
        ["a=range(0)"],
        ["a=range(0,nan)"],
        ["a=range(1,2,0)"],
        ["a=interval(0,1)"],
    ],
)
def test_refused_sweeps(words):
    with pytest.raises(InputError):
        parse_sweep(words)
