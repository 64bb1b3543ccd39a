"""`--trace` on real torch. Each side is a setting that changes one thing in a small model."""

import json
import subprocess
import sys

import pytest

import harness

pytestmark = pytest.mark.catalog

MODEL = """
import numpy, torch, repro_probe as probe
from torch import nn

change = probe.params["change"]  # nothing is seeded: a traced run sees to that

class Scale(nn.Module):
    def forward(self, x, mask=None):
        y = x * 2
        if change == "small" and step == 3:
            y = y * 1.0001
        if change == "element":
            y[1, 700, 5] += 0.01
        if change in ("rounding", "element"):
            y = y * 3 / 3
        if change == "nan":
            y[0, 0, 0] = torch.nan
        if change == "raises":
            raise ValueError("no")
        return {"hidden": y, "scores": x[0, :4, :4] + mask}

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act, self.scale = nn.Linear(64, 64), nn.ReLU(inplace=True), Scale()

    def forward(self, x):
        x = self.act(self.up(x))
        x = x + 1 if change == "between" else x
        lowest = torch.finfo(x.dtype).min if change == "mask" else -torch.inf
        return (self.scale(x, mask=torch.full((4, 4), lowest).triu(1))["hidden"], None)

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)[0]
        return x
"""

LOOP = f"""{MODEL}
model = Model()
if change == "weights":
    model.layers[1].up.weight.data *= 2
if change in ("wrapped", "small"):
    model = nn.Sequential(nn.Identity(), model)
if change == "unseeded":
    torch.seed()
for step in (1, 2, 3):
    model(torch.randn(2, 1000, 64) + numpy.random.rand())
"""

CHANGES = ["small", "element", "between", "weights", "nan", "rounding", "mask", "wrapped", "raises"]


@pytest.fixture(scope="module")
def with_torch():
    build = [sys.executable, "-m", "harness", "env", "build", "qwen2vl-rope", "--json"]
    return ["env=host", f"python={json.loads(subprocess.check_output(build))['environments'][0]['python']}"]


def traced(folder, with_torch, script, changes, before="none", **more):
    """By change: the side, and its notes."""
    config = {
        "title": "traced",
        "params": {"change": before},
        "signature": {"type": "KeyError"},
        "preload": ["torch"],
        "timing_seconds": 0,
        "needs_lock": False,
        "environment": {"under_test": ["six==1.16.0"]},
        "sides": {each: {"set": {"change": each}, "expect": "unaffected"} for each in changes},
        **more,
    }
    for name, text in (("configs/bug/model.yaml", json.dumps(config)), ("repros/model/repro.py", script)):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    [comparison] = harness.run(
        "model", overrides=with_torch, catalogs=folder, trace=True, results=folder / "out"
    )
    notes = [each.partition(": ") for each in comparison.notes]
    return {
        name: (side, "\n".join(words for about, _, words in notes if about == name))
        for name, side in comparison.sides.items()
    }


@pytest.fixture(scope="module")
def sides(tmp_path_factory, with_torch):
    return traced(tmp_path_factory.mktemp("trace"), with_torch, LOOP, CHANGES)


@pytest.mark.parametrize(
    ("change", "module", "step", "inputs", "words"),
    [
        ("small", "1.layers.0.scale", 3, "equal", "its output hidden [2, 1000, 64] differs by"),
        ("element", "layers.0.scale", 1, "equal", "differs in a few values, by about 0.01"),
        ("between", "layers.0.scale", 1, "different", "in the code of layers.0 (Block)"),
        ("weights", "layers.1.up", 1, "equal", "its weight differs"),
        ("nan", "layers.0.scale", 1, "equal", "holds 1 NaN"),
    ],
)
def test_the_module_is_named(sides, change, module, step, inputs, words):
    found = sides[change][0].divergence
    assert (found.module, found.step, found.inputs, found.is_certain) == (module, step, inputs, True)
    assert words in found.detail


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("rounding", "no module differed in 27 calls; rounding differs from layers.0.scale (Scale) on"),
        ("mask", "no module differed in 27 calls"),
        ("wrapped", "no module differed in 27 calls"),
        (
            "raises",
            "this side stopped in layers.0.scale (Scale) at step 1 of Model, and its inputs were equal",
        ),
    ],
)
def test_no_module_is_named_and_a_note_says_why(sides, change, words):
    side, notes = sides[change]
    assert side.divergence is None
    assert words in notes


def test_only_a_real_nan_is_reported(sides):
    found = {change: side.divergence and side.divergence.not_finite for change, (side, _) in sides.items()}
    assert {change: module for change, module in found.items() if module} == {"nan": "layers.0.scale"}


@pytest.mark.fixes
def test_a_nan_is_named_with_no_second_side(tmp_path, with_torch):
    found = traced(tmp_path, with_torch, LOOP, [], before="nan")["before"][0].divergence
    assert (found.module, found.differs, found.shape) == ("layers.0.scale", False, (2, 1000, 64))


@pytest.mark.fixes
def test_a_before_that_differs_from_itself_blames_no_module(tmp_path, with_torch):
    side, notes = traced(tmp_path, with_torch, LOOP, ["seeded"], before="unseeded")["seeded"]
    assert side.divergence is None
    assert "before differs from itself, first in layers.0.up" in notes


CACHED = """
import torch, repro_probe as probe
from types import SimpleNamespace

class Attention(torch.nn.Module):
    def forward(self, x, cache):
        return x + cache.keys

cache = SimpleNamespace(keys=torch.ones(3) * (probe.params["change"] == "stale"))
probe.measure("rows/s", lambda: len(Attention()(torch.ones(3), cache)))
"""


@pytest.mark.fixes
def test_an_object_that_cannot_be_read_is_not_called_equal(tmp_path, with_torch):
    found = traced(tmp_path, with_torch, CACHED, ["stale", "same"])
    stale = found["stale"][0].divergence
    assert (stale.module, stale.inputs) == ("", "unknown")
    assert "though cache cannot be read" in stale.detail
    assert "no module differed in 2 calls" in found["same"][1]


UNUSUAL = f"""{MODEL}
import copy, torch.fx, torch.utils.checkpoint
from torch._dynamo.testing import CompileCounter

step, x, plain = 0, torch.randn(2, 4, 64), nn.Sequential(nn.Linear(64, 64), nn.Tanh())
counter = CompileCounter()
for _ in range(12):  # more than the compiler allows for one function
    class Own(nn.Module):
        def forward(self, x):
            return plain(x)
    Own.forward.__code__ = Own.forward.__code__.replace()
    torch.compile(Own(), backend=counter, fullgraph=True)(x)
assert counter.frame_count == 12, counter.frame_count

class Broken(nn.Module):
    def forward(self, x):
        torch._dynamo.graph_break()
        return plain(x)
torch.compile(nn.Sequential(Broken(), nn.ReLU()), backend="eager")(x)
torch.fx.symbolic_trace(plain)(x), torch.jit.trace(plain, x)(x), torch.jit.script(plain)(x)
torch.export.export(plain, (x,))
torch.vmap(plain)(x)
copy.deepcopy(plain).to("meta")(x.to("meta"))
nn.LazyLinear(3)(x)
for odd in (x.to_sparse(), x.cfloat(), x[:0], x > 0, x.to(torch.float8_e4m3fn), torch.nested.nested_tensor([x[0], x[0, :2]]), "text"):
    nn.Identity()(odd)
with torch.inference_mode():
    plain(x)

state = torch.get_rng_state()
torch.utils.checkpoint.checkpoint(plain, x, use_reentrant=False).sum().backward()
weight, bias = plain.parameters()
assert torch.equal(weight.grad, torch.autograd.grad(nn.functional.linear(x, weight, bias).tanh().sum(), weight)[0])
assert torch.equal(state, torch.get_rng_state())
model = Model()
model.forward(x)
"""


@pytest.mark.fixes
def test_compilers_and_unusual_tensors_work_as_they_do_untraced(tmp_path, with_torch):
    found = traced(tmp_path, with_torch, UNUSUAL, ["between"])
    assert [(side.outcome, "traced run" in notes) for side, notes in found.values()] == [("pass", False)] * 2
    assert found["between"][0].divergence.module == "layers.0.scale"


RANKS = f"""{MODEL}
import torch.distributed as dist
dist.init_process_group("gloo")
step, model, x = 0, Model(), torch.randn(2, 4, 64)
if change == "weights" and dist.get_rank() == 1:
    model.layers[1].up.bias.data += 1
for _ in range(2):
    x = model(x).detach()
    dist.all_reduce(x)
dist.destroy_process_group()
"""


@pytest.mark.fixes
def test_under_torchrun_the_rank_at_fault_is_named(tmp_path, with_torch):
    command = (
        "python -m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2 repro.py"
    )
    side, _ = traced(tmp_path, with_torch, RANKS, ["weights"], command=command, preload=[])["weights"]
    found = side.divergence
    assert (found.module, found.rank, found.step) == ("layers.1.up", 1, 1)


@pytest.mark.fixes
def test_a_long_job_is_compared_only_as_far_as_there_is_room(tmp_path, with_torch, monkeypatch):
    monkeypatch.setattr("harness.execution.description.MAX_TRACE_BYTES", 10_000)
    monkeypatch.setattr("harness.execution.calls.MAX_TRACE_BYTES", 10_000)
    side, notes = traced(tmp_path, with_torch, LOOP, ["small"])["small"]
    assert side.divergence is None
    assert "compared only the first" in notes


@pytest.mark.fixes
def test_a_catalog_bug_is_traced_to_its_module(tmp_path):
    [comparison] = harness.run(
        "qwen2vl-beams-scramble-image", overrides=["timing_seconds=0"], trace=True, results=tmp_path
    )
    after = comparison.sides["after"]
    assert (after.verdict, after.divergence.module) == ("fixed", "visual.patch_embed.proj")
    assert after.divergence.inputs == "different"


SERVER = f"""{MODEL}
import http.server, os, random
step, model, x = 0, Model(), torch.full((2, 4, 64), random.random())

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        model(x)
        self.send_response(200)
        self.end_headers()

http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.mark.fixes
def test_a_served_model_is_seeded_and_traced(tmp_path, with_torch):
    how = {"serve": "python repro.py", "command": "curl -s 127.0.0.1:$PORT", "preload": []}
    side, _ = traced(tmp_path, with_torch, SERVER, ["between"], **how)["between"]
    assert side.divergence.module == "layers.0.scale"
