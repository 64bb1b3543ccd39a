"""Can the speed finding be trusted on this machine? 100 trials of a real tokenizer."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.timing import Figure, repro, seconds

TRIALS = 100
_DEFAULT_SECONDS = 60  # a sweep is timed only if this is given

_SCRIPT = """
import random
from tokenizers import ByteLevelBPETokenizer, pre_tokenizers
import repro_probe as probe

alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
tokenizer = ByteLevelBPETokenizer({byte: index for index, byte in enumerate(alphabet)}, [])
texts = ["".join(random.choices("abcdefgh ", k=80)) for _ in range(18)]
probe.measure("texts/s", lambda: len(tokenizer.encode_batch(texts)))
"""
_PATCH = """--- a/tokenizers/implementations/base_tokenizer.py
+++ b/tokenizers/implementations/base_tokenizer.py
@@ -250 +250,2 @@
+        {line}
         return self._tokenizer.encode_batch(inputs, is_pretokenized, add_special_tokens)
"""
_SIDES = {
    "identical": "# no change",
    # Ten ninths of the work is nine tenths of the throughput.
    "slower": "self._tokenizer.encode_batch(inputs[: len(inputs) // 9], is_pretokenized, add_special_tokens)",
}


def noise(scratch: Path, trials: int = TRIALS) -> Iterator[Figure]:
    (scratch / "encode.py").write_text(_SCRIPT)
    words: list[str | Path] = ["check", scratch / "encode.py", "--before", "tokenizers==0.22.2"]
    for name, line in _SIDES.items():
        (scratch / f"{name}.patch").write_text(_PATCH.format(line=line))
        words += ["--after", scratch / f"{name}.patch"]
    words += [f"seed=range({trials})", f"timing_seconds={_DEFAULT_SECONDS}", "--results", scratch]
    taken = seconds(partial(repro, *words))
    (file,) = scratch.glob("*/records.jsonl")
    records = [
        each for each in map(json.loads, file.read_text().splitlines()) if each["kind"] == "comparison"
    ]
    identical, slower = ([record["sides"][side]["speed"] for record in records] for side in (1, 2))
    answered = sum(speed["change"] != "unknown" for speed in identical)
    yield Figure(
        "identical sides with an answer", f"{answered} of {trials}", "at least 90%", answered >= 0.9 * trials
    )
    flagged = sum(speed["change"] in ("faster", "slower") for speed in identical)
    found = sum(speed["change"] == "slower" for speed in slower)
    ratio = median(speed["ratio"] for speed in slower)
    yield Figure("identical sides flagged", f"{flagged} of {trials}", "at most 2%", flagged <= 0.02 * trials)
    measured = f"{found} of {trials}, median ratio {ratio:.3f}; all trials took {taken:.0f} s"
    pairs = sorted(speed["pairs"] for speed in slower)
    measured += f", with {pairs[0]} to {pairs[-1]} pairs (median {median(pairs):.0f})"
    yield Figure("a 10% slowdown found", measured, "at least 90%", found >= 0.9 * trials)
