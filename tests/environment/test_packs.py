"""`repro env pack` and `unpack`. The other machine has its own cache and home, and every connection is refused."""

import json
import platform
import sys
import zipfile
from contextlib import closing

import pytest

from harness.environment.archive import Item, add_all, unpack, writing
from harness.environment.cache import Cache
from harness.errors import InputError
from support import toy
from support.host import host_with, publish_stack

KEY = "packed-" + "0" * 20
HUB = """
import pathlib, types
constants, try_to_load_from_cache = types.SimpleNamespace(HF_HUB_OFFLINE=False), None

def list_repo_files(name, revision):
    return ["config.json", "tokenizer.json", "model.safetensors"]

def hf_hub_download(name, file, cache_dir, revision=None):
    pathlib.Path(cache_dir).mkdir(exist_ok=True)
    pathlib.Path(cache_dir, file).write_text(name)
    return f"{cache_dir}/{file}"
"""


def move_to_another_machine(lab, *words):
    packed = lab.repro("env", "pack", *words, "--out", "to carry/pack", "--json")
    assert packed.status == 0, packed.err
    lab.index.close()
    there = {name: str(lab.root / "there" / name) for name in ("REPRO_CACHE_DIR", "UV_CACHE_DIR", "HOME")}
    lab.variables |= there | {"UV_DEFAULT_INDEX": f"{lab.index.url}/other"}
    assert lab.repro("env", "unpack", "to carry/pack").status == 0
    return packed.json["holds"]


@pytest.mark.slow
def test_pinned_environments_are_built_without_a_network(lab):
    program = {"toy-2.0.data/scripts/tool": "#!python\nprint('a program')"}
    lab.index.listings["toy"].pop()
    lab.index.add("toy", "2.0", toy.files(toy.RIGHT) | program, ["bolt"], uploaded="2024-06-01")
    lab.bug()
    lab.bug(name="released", sides={"after": {"install": ["toy==2.0"]}})
    lab.repro("env", "lock", "released")
    holds = move_to_another_machine(lab, "toy", "released")
    assert sorted(holds) == [f"{each}-py3-none-any.whl" for each in ("bolt-1.0", "toy-1.0", "toy-2.0")]
    result = lab.repro("run", "--all", "--no-builtin", "--json")
    assert [each["sides"][1]["verdict"] for each in result.json["comparisons"]] == ["fixed", "fixed"]
    assert lab.repro("shell", "released", "--side", "after", "--", "tool").out == "a program\n"


@pytest.mark.slow
def test_a_pack_for_a_host_holds_all_that_it_could_need_but_no_torch(lab):
    publish_stack(lab.index)
    packages = {"under_test": ["stack==1.0"], "requirements": ["toy==1.0", "torch"]}
    lab.plain_bug("import stack, hub, wire, toy", environment=packages)
    lab.repro("env", "lock", "toy")
    holds = move_to_another_machine(lab, "--all", "--no-builtin", "env=host")
    assert sorted(each.partition("-")[0] for each in holds) == [
        "bolt",
        "hub",
        "stack",
        "toy",
        "unused",
        "wire",
    ]
    lab.simulate_gpus(1)
    result = lab.run(*host_with(lab, hub="2.0", torch="2.0"))
    assert (result.sides["before"]["outcome"], result.comparison["device"]) == ("pass", "cuda")
    assert lab.records()[0]["packages"]["hub"] == "1.0"


@pytest.mark.slow
def test_wheels_are_packed_for_the_python_that_is_named(lab):
    ours, other = f"3.{sys.version_info.minor}", "3.12" if sys.version_info.minor == 11 else "3.11"
    tags = {each: f"cp3{each[2:]}-cp3{each[2:]}-linux_{platform.machine()}" for each in (ours, other)}
    for tag in tags.values():
        lab.index.add(
            "native", "1.0", {"native.py": ""}, [f"bolt; python_full_version == '{ours}.0'"], tag=tag
        )
    lab.plain_bug("import native", environment={"under_test": ["native==1.0"]})
    lab.repro("env", "lock", "toy")
    both = lab.repro("env", "pack", "toy", "--python", ours, "--python", other, "--out", "both", "--json")
    assert "bolt-1.0-py3-none-any.whl" in both.json["holds"]
    assert move_to_another_machine(lab, "toy", "--python", other) == [f"native-1.0-{tags[other]}.whl"]
    assert f"pack it with --python {ours}" in lab.run().sides["before"]["error"]["message"]
    lab.repro("env", "unpack", "both")
    assert lab.run().sides["before"]["outcome"] == "pass"


@pytest.mark.slow
def test_a_hub_id_is_packed_without_its_weights(lab):
    lab.index.add("huggingface_hub", "1.0", {"huggingface_hub.py": HUB})
    lab.index.listings["huggingface-hub"] = lab.index.listings["huggingface_hub"]
    packages = {"under_test": ["toy==1.0"], "requirements": ["huggingface-hub"]}
    lab.plain_bug("", environment=packages, shrink=["org/model", "other/one=qwen2"])
    lab.repro("env", "lock", "toy")
    assert move_to_another_machine(lab, "toy", "env=host")[-1] == "config of org/model"
    files = {path.name: path.read_text() for path in lab.root.glob("there/*/environments/*/source/*")}
    assert files == {"config.json": "org/model", "tokenizer.json": "org/model"}


@pytest.mark.slow
def test_a_pack_that_fails_leaves_the_old_file(lab):
    lab.bug()
    lab.index.close()
    old = lab.write("out/pack", "old")
    result = lab.repro("env", "pack", "toy", "--out", old)
    assert (result.status, "Connection refused" in result.err) == (3, True)
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


@pytest.mark.slow
def test_bad_usage(lab):
    lock = lab.bug() / "locks/before.txt"
    lab.repro("env", "pack", "--out", "pack").assert_refused("--all")
    lab.repro("env", "pack", "toy", "--out", "catalog").assert_refused("not a plain file")
    lab.repro("env", "pack", "toy", "--out", "pack", "--python", "python3").assert_refused("3.12")
    lock.unlink()
    lab.repro("env", "pack", "toy", "--out", "pack").assert_refused("repro env lock")
    lab.repro("env", "unpack", "pack").assert_refused("No such file")
    lab.repro("env", "unpack", lab.write("notes", "text")).assert_refused("not a pack")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    with closing(Cache()) as opened:
        yield opened


def test_a_pack_with_any_byte_damaged_is_refused_or_unharmed(tmp_path, cache):
    with writing(file := tmp_path / "pack") as archive:
        add_all(archive, ["toy"], [Item(KEY, "a wheel", lambda to: (to / "file").write_text("content"))])
    whole = file.read_bytes()
    cut = [whole[:size] for size in range(0, len(whole), 20)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x0D]) + whole[at + 1 :] for at in range(len(whole))]
    for data in (*cut, *flipped):
        file.write_bytes(data)
        try:
            unpack(file)
        except InputError as error:
            assert "repro env pack" in str(error)
            assert not cache.entries()
            continue
        (entry,) = cache.entries()
        assert (entry.path / "file").read_text() == "content"
        cache.forget(entry)


@pytest.mark.parametrize(
    ("changed", "key", "name", "told"),
    [
        ({"format": 2}, KEY, "file", "this release"),
        ({"machine": "sparc"}, KEY, "file", "packed for 'sparc'"),
        ({}, "0" * 20, "file", "not a pack"),
        ({}, "../beside", "file", "not a pack"),
        ({}, KEY, "../../../beside", "damaged"),
        ({}, KEY, "{folder}/beside", "damaged"),
    ],
)
def test_a_foreign_file_writes_nothing(tmp_path, cache, changed, key, name, told):
    name = name.format(folder=tmp_path)
    entries = [{"key": key, "about": "", "files": [name]}]
    manifest = {"format": 1, "machine": platform.machine(), "bugs": [], "entries": entries}
    with zipfile.ZipFile(tmp_path / "pack", "w") as archive:
        archive.writestr("mlrepro-pack.json", json.dumps(manifest | changed))
        archive.writestr(f"{key}/{name}", "content")
    with pytest.raises(InputError, match=told):
        unpack(tmp_path / "pack")
    assert [path.name for path in tmp_path.iterdir()] == ["pack"]
