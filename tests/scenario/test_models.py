"""What is said of a model before anything is installed."""

import pytest

from harness.errors import InputError
from harness.model import CheckRequest, RunRequest
from harness.selection import select, select_one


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


def test_each_backend_brings_its_packages_and_the_users_win():
    asked = {"before": ("transformers==4.57.1",), "requirements": ("pillow==11.0.0",)}
    cells = select(
        CheckRequest(script="generate", overrides=("backend=transformers,vllm",), **asked)
    ).scenarios
    plain, engine = (set(cell.config.environment.requirements) for cell in cells)
    assert plain == {"torch==2.8.0", "torchvision", "pillow==11.0.0"}
    assert {"vllm>=0.7.3", "torch", "pillow==11.0.0"} <= engine


def test_a_workloads_fixed_keys_are_no_parameters_so_a_bug_keeps_its_series():
    scenario = select_one(RunRequest(bugs=("qwen2vl-beams-scramble-image",), overrides=("num_beams=2",)))
    assert scenario.config.parameters == {"scale": "tiny", "num_beams": 2, "seed": 0}
    given = scenario.config.job_parameters
    assert [given[key] for key in ("model", "inputs", "num_beams", "dtype")] == [
        "qwen2_vl",
        "image",
        2,
        "float32",
    ]
    assert scenario.control.job_parameters["num_beams"] == 1


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("workload: {name: generat}", "nearest: generate"),
        ("workload: {model: llama}", "workload.name"),
        ("workload: {name: generate, beams: 2}", "num_beams"),
        ("workload: {name: generate, num_beams: 0}", "at least 1"),
        ("workload: {name: generate}\nparams: {tiles: 2}", "params: unknown key"),
        ("workload: {name: generate}\ncommand: ls", "in place of"),
        ("workload: {name: train}\ndefaults: [backend: vllm]", "backend"),
    ],
)
def test_a_bad_workload_in_a_config(tmp_path, keys, told):
    (tmp_path / "configs/bug").mkdir(parents=True)
    rest = "title: t\nsides: {}\nenvironment: {under_test: [toy==1.0]}"
    (tmp_path / "configs/bug/mine.yaml").write_text(f"{keys}\n{rest}")
    with pytest.raises(InputError, match=told):
        select_one(RunRequest(bugs=("mine",), catalogs=(str(tmp_path),)))


def test_at_dummy_scale_a_bug_runs_its_full_set_up_on_a_stand_in():
    config = select_one(RunRequest(bugs=("qwen2vl-rope",), overrides=("scale=dummy", "layers=2"))).config
    model = "Qwen/Qwen2-VL-7B-Instruct"
    assert (config.shrunk, config.model_scale, config.downloads) == ({model: model}, "dummy", False)
    assert [config.job_parameters[key] for key in ("scale", "model.path", "layers")] == ["full", model, 2]
    assert config.parameters["scale"] == "dummy"
    with pytest.raises(InputError, match="add scale=dummy"):
        select_one(RunRequest(bugs=("qwen2vl-rope",), overrides=("layers=2",)))
