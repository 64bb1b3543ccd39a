"""The model builder, on real releases of transformers in the environments of catalog bugs."""

import functools
import hashlib
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

import harness

pytestmark = pytest.mark.catalog

IMPORTABLE = Path(harness.__file__).parent / "execution" / "importable"
# The bug whose `before` has each release.
RELEASES = {
    "4.43": "llava-next-grid-transposed",
    "4.49": "qwen2vl-rope",
    "4.57": "qwen3vl-fp8-sync",
    "5.11": "auto-dtype-ignored-composite",
}
QWEN2_VL_7B = {
    "model_type": "qwen2_vl",
    "architectures": ["Qwen2VLForConditionalGeneration"],
    **{"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "max_window_layers": 28},
    **{"num_attention_heads": 28, "num_key_value_heads": 4, "torch_dtype": "bfloat16"},
    "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]},
    "vision_config": {"depth": 32, "embed_dim": 1280, "hidden_size": 3584, "num_heads": 16, "patch_size": 14},
    # The real vocabulary is larger, and would only slow the test.
    **{"vocab_size": 3000, "bos_token_id": 2643, "eos_token_id": [2645, 2643], "tie_word_embeddings": True},
    **{
        "vision_start_token_id": 2652,
        "vision_end_token_id": 2653,
        "image_token_id": 2655,
        "video_token_id": 2656,
    },
}
SMALL_LLAMA = {
    "model_type": "llama",
    **{"hidden_size": 384, "intermediate_size": 1000, "num_hidden_layers": 6, "num_attention_heads": 6},
    **{"vocab_size": 700, "torch_dtype": "float16"},
}


@functools.cache
def python_of(release):
    build = [sys.executable, "-m", "harness", "env", "build", RELEASES[release], "--side", "before", "--json"]
    return json.loads(subprocess.check_output(build))["environments"][0]["python"]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def run(release, *words, **variables):
    variables = {**os.environ, "PYTHONPATH": str(IMPORTABLE), **variables}
    return subprocess.run([python_of(release), *words], env=variables, capture_output=True, text=True)


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def command(release, source, *options, out="out", **variables):
    Path(out).mkdir(exist_ok=True)
    return run(release, "-m", "repro_models", source, out, *options, **variables)


def evaluated(release, code):
    """Run code that sets `result`. One process does much, as importing torch is the slow part."""
    start = (
        "import json\nfrom pathlib import Path\n"
        "from repro_models import checkpoint, loading, source, survey\n"
        "def build(name, out, **options):\n"
        "    Path(out).mkdir()\n"
        "    return checkpoint.build(source.find(name), Path(out), **options)\n"
    )
    return printed(run(release, "-c", f"{start}{code}\nprint(json.dumps(result))"))


def write(path, config):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(config))
    return path


def read(path):
    return json.loads(Path(path).read_text())


def digests(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def tensors_in(path):
    with Path(path).open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    return {name: each for name, each in header.items() if name != "__metadata__"}


def faults(release, *sources):
    done = run(release, "-m", "repro_models.survey", *sources)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["source"] for each in results] == list(sources), done.stderr
    return {each["source"]: fault for each in results if (fault := each.get("failure") or each["blind_to"])}


@pytest.mark.fixes
def test_a_config_keeps_what_bugs_depend_on_and_loads_in_a_newer_release():
    built = printed(command("4.49", write("config.json", QWEN2_VL_7B)))

    tensors = tensors_in("out/model.safetensors").values()
    assert built["parameters"] == sum(math.prod(each["shape"]) for each in tensors)
    assert {each["dtype"] for each in tensors} == {"BF16"}
    assert (built["architecture"], built["kind"]) == ("Qwen2VLForConditionalGeneration", "vision-language")
    config = read("out/config.json")
    assert built["parameters"] - built["parameters_beside_embeddings"] == 3000 * config["hidden_size"]
    assert built["parameters_beside_embeddings"] < 20e6
    assert config["hidden_size"] // config["num_attention_heads"] == 128
    assert 1 < config["num_key_value_heads"] < config["num_attention_heads"]
    assert config["rope_scaling"]["mrope_section"] == [16, 24, 24]
    for key in ("vocab_size", "eos_token_id", "image_token_id", "tie_word_embeddings"):
        assert config[key] == QWEN2_VL_7B[key]

    code = """
loaded = loading.load("out")
text = loaded.tokenizer.decode(loaded.tokenizer("naïve  猫\\n")["input_ids"])
ids = loaded.batch(["short", "a longer one"])["input_ids"][1].tolist()
result = [loaded.missing, survey.blind_to(loaded), text, [each for each in ids if each > 2000]]
"""
    # The picture is 112 by 168 pixels, and a token covers 28 by 28.
    assert evaluated("4.57", code) == [[], [], "naïve  猫\n", [2652, *[2655] * 24, 2653]]


@pytest.mark.fixes
def test_architectures_of_each_kind_generate_and_notice_their_inputs():
    assert faults("4.57", "gemma2", "deepseek_v3", "mamba2", "t5", "llava_next", "qwen3_vl_moe") == {}


def test_one_layer_of_each_kind_stays_and_the_output_varies():
    layers = ["full_attention"] * 20 + ["sliding_attention"] * 4
    qwen = {"model_type": "qwen2_moe", "vocab_size": 600, "mlp_only_layers": [9], "num_hidden_layers": 24}
    write("moe.json", qwen | {"layer_types": layers, "use_sliding_window": True, "sliding_window": 77})
    write("tied.json", {"model_type": "gemma", "vocab_size": 600})
    code = """
build("moe.json", "moe")
build("tied.json", "tied")
moe, tied = loading.load("moe"), loading.load("tied")
said = tied.model.generate(**tied.batch(), max_new_tokens=12, min_new_tokens=12)[0, -12:].tolist()
for layer in tied.model.model.layers:
    layer.self_attn.o_proj.weight.data.zero_()
result = [[hasattr(layer.mlp, "experts") for layer in moe.model.model.layers], said, survey.blind_to(tied)]
"""
    has_experts, said, blind_without_attention = evaluated("4.57", code)

    assert has_experts == [True, False, True]
    config = read("moe/config.json")
    assert config["layer_types"] == ["full_attention", "full_attention", "sliding_attention"]
    assert config["sliding_window"] == 77
    assert 1 < config["num_experts_per_tok"] < config["num_experts"]
    assert len(set(said)) > 6
    assert blind_without_attention == ["text", "order"]


def test_the_same_arguments_give_the_same_bytes_and_a_seed_changes_only_weights():
    printed(command("4.49", "qwen2_vl", out="first", PYTHONHASHSEED="1", OMP_NUM_THREADS="2"))
    evaluated("4.49", 'build("qwen2_vl", "seeded", seed=1)\nbuild("qwen2_vl", "again")\nresult = None')

    first, seeded = digests("first"), digests("seeded")
    assert digests("again") == first
    assert [name for name in first if first[name] != seeded[name]] == ["model.safetensors"]


def test_a_cached_hub_id_at_scale_dummy_keeps_its_sizes_and_its_own_files():
    commit = "1" * 40
    snapshot = Path("hf/hub/models--acme--small/snapshots", commit)
    write(snapshot / "config.json", SMALL_LLAMA)
    write(snapshot / "generation_config.json", {"repetition_penalty": 1.3})
    write(snapshot / "tokenizer.json", {"its": "own"})
    write(snapshot / "pytorch_model.bin", "its weights")
    write(snapshot / "modeling.py", "its code")
    (snapshot.parent.parent / "refs").mkdir()
    (snapshot.parent.parent / "refs" / "main").write_text(commit)

    printed(command("4.49", "acme/small", "--scale", "dummy", "--layers", "3", "--max-bytes", "12000000"))

    assert set(digests("out")) == {
        "config.json",
        "generation_config.json",
        "tokenizer.json",
        "model.safetensors",
    }
    for name in ("generation_config.json", "tokenizer.json"):
        assert digests("out")[name] == digests(snapshot)[name]
    ups = [each for name, each in tensors_in("out/model.safetensors").items() if "up_proj" in name]
    assert [(each["dtype"], each["shape"]) for each in ups] == [("F16", [1000, 384])] * 3


def refusal(done):
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["qwen2vl"], 'did you mean "qwen2_vl"?'),
        (["acme/absent"], 'unknown model "acme/absent"'),
        (["absent/config.json"], "no such file"),
        (["."], "has no config.json"),
        (["broken.json"], "cannot read the config as JSON"),
        (["future.json"], 'transformers 4.49.0 has no model type "qwen3_vl"'),
        (["remote.json"], "needs remote code"),
        (["llama", "--layers", "0"], "at least 1"),
        (["llama", "--scale", "full"], "invalid choice"),
        (["llama", "--scale", "dummy", "--max-bytes", "1000000000"], "27 GB of weights where 1 GB fit"),
    ],
)
def test_bad_input_gets_one_line(words, message):
    Path("broken.json").write_text("{")
    write("future.json", {"model_type": "qwen3_vl"})
    write("remote.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig"}})

    assert message in refusal(command("4.49", *words))
    assert digests("out") == {}


REMOTE = """
import pathlib
from transformers import LlamaConfig, LlamaForCausalLM

pathlib.Path("it-ran").touch()

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


@pytest.mark.fixes
@pytest.mark.parametrize("release", ["4.49", "5.11"])
def test_remote_code_runs_only_when_asked_for(release):
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    write("own/config.json", SMALL_LLAMA | {"model_type": "own", "auto_map": classes})
    Path("own/own.py").write_text(REMOTE)

    assert "--remote-code" in refusal(command(release, "own"))
    assert not Path("it-ran").exists()
    built = printed(command(release, "own", "--remote-code"))

    assert (built["architecture"], built["kind"]) == ("OwnModel", "text")
    assert evaluated(release, 'result = survey.blind_to(loading.load("out", remote_code=True))') == []


TEXT = (
    "llama",
    "mistral",
    "mixtral",
    "qwen2_moe",
    "gemma2",
    "phi3",
    "gpt2",
    "gpt_neo",
    "falcon",
    "t5",
    "bart",
)
OLDER = {
    "4.43": (*TEXT, "llava", "llava_next", "paligemma", "idefics2"),
    "4.49": (*TEXT, "jamba", "llava_onevision", "qwen2_vl", "qwen2_5_vl", "mllama"),
    "4.57": (*TEXT, "deepseek_v3", "qwen3_next", "gpt_oss", "qwen3_vl_moe", "gemma3", "internvl", "llama4"),
}


@pytest.mark.fixes
@pytest.mark.parametrize("release", OLDER)
def test_what_an_older_release_builds_generates_there_and_loads_in_a_newer_one(release):
    names = OLDER[release]
    assert faults(release, *names) == {}
    evaluated(release, f"result = [build(name, 'built-' + name).kind for name in {names}]")

    code = f"""
from transformers import AutoConfig
from repro_models.kinds import kind_and_class
result = {{}}
for name in {names}:
    _, auto = kind_and_class(AutoConfig.from_pretrained("built-" + name))
    _, report = auto.from_pretrained("built-" + name, output_loading_info=True)
    result[name] = sorted(report["missing_keys"])
"""
    assert evaluated("5.11", code) == {name: [] for name in names}
