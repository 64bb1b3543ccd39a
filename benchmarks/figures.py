"""Whether the figures of `generate` are true: beside a plain loop, and on a server with known delays."""

import json
import shlex
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import harness
from benchmarks import paced_server
from benchmarks.timing import Figure

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_WITHIN = 0.03

# The workload's own timing, with a plain loop over the same model after each of its calls.
_BESIDE_A_LOOP = """
import json, statistics, time
import torch
import repro_probe as probe
from repro_workloads.generating import backends, timing
from repro_workloads.generating.reference import load_reference

params = probe.params | dict(
    backend="transformers", dtype="float32", inputs="text", truncation="none", sliding_window=0,
    num_beams=1, remote_code=False, model=probe.params["source"],
)
reference = load_reference(probe.model(params["model"]), params, probe.seed, probe.device)
backend = backends.start("transformers", reference)

def by_hand(prompts):
    batch = reference.loaded.tokenizer([each.text for each in prompts], padding=True, return_tensors="pt")
    ids, mask = batch["input_ids"].to(probe.device), batch["attention_mask"].to(probe.device)
    read, cache, times = int(mask.sum()), None, [time.perf_counter()]
    for _ in range(params["new_tokens"]):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        output = reference.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, logits_to_keep=1
        )
        ids, cache = output.logits.argmax(-1), output.past_key_values
        mask = torch.cat([mask, torch.ones_like(ids)], 1)
        ids.tolist()  # waits for a GPU
        times.append(time.perf_counter())
    written = len(prompts) * (params["new_tokens"] - 1)
    return {"prefill": (read, times[1] - times[0]), "decode": (written, times[-1] - times[1])}

ways = [lambda prompts: timing.time_phases(backend, reference, prompts), by_hand]
turns = []
with torch.no_grad():
    for turn in range(1 + params["turns"]):
        prompts, order = timing.new_prompts(reference, turn), -1 if turn % 2 else 1
        turns.append([way(prompts) for way in ways[::order]][::order])
found = {}
for name in ("prefill", "decode"):
    rates = [[each[name][0] / each[name][1] for each in turn] for turn in turns[1:]]
    found[name] = [*map(statistics.median, zip(*rates)), statistics.median(one / two for one, two in rates)]
probe.check("figures", True, json.dumps(found))
"""


def phases(scratch: Path) -> Iterator[Figure]:
    """The ratio is the median of those of neighbouring turns."""
    (scratch / "beside.py").write_text(_BESIDE_A_LOOP)
    keys = f"source={MODEL} scale=dummy batch_size=2 prompt_tokens=128 new_tokens=16 turns=30"
    [comparison] = harness.check(
        scratch / "beside.py",
        before="transformers==4.57.1",
        requirements=["torch==2.8.0", "torchvision", "pillow"],
        overrides=keys.split(),
        results=scratch / "results",
    )
    before = comparison.sides["before"]
    if before.outcome != "pass":
        raise SystemExit(before.failure)
    for name, (ours, by_hand, ratio) in json.loads(before.checks[0].detail).items():
        measured = f"{ours:.1f} tokens/s against {by_hand:.1f} by hand: {ratio:.3f}×"
        yield Figure(f"{name} at scale=dummy", measured, "within 3%", abs(ratio - 1) <= _WITHIN)


def served(scratch: Path) -> Iterator[Figure]:
    first, each, tokens, concurrency, requests = 0.2, 0.02, 16, paced_server.SLOW_EVERY, 1
    with chdir(scratch):
        [comparison] = harness.check(
            "generate",
            before="six",
            serve=f"python {shlex.quote(paced_server.__file__)} $PORT {first} {each}",
            overrides=[f"new_tokens={tokens}", f"concurrency={concurrency}", f"requests={requests}"],
            results=scratch / "results",
        )
    before = comparison.sides["before"]
    if not before.throughput:
        raise SystemExit(before.failure)
    found = {one.name: (one.value, one.unit) for one in before.figures}
    found["throughput"] = (before.throughput.value, before.throughput.unit)
    # Each round holds one slow request, and lasts as long as that.
    known = {"throughput": concurrency * tokens / (paced_server.SLOW_BY * (first + (tokens - 1) * each))}
    for name, seconds in (("time to first token", first), ("time per output token", each)):
        known |= {f"{name}, median": 1000 * seconds, f"{name}, p99": 1000 * seconds * paced_server.SLOW_BY}
    for name, wanted in known.items():
        value, unit = found[name]
        measured = f"{value:.1f} {unit} against {wanted:.1f} by the server's delays"
        yield Figure(f"served, {name}", measured, "within 3%", abs(value / wanted - 1) <= _WITHIN)
