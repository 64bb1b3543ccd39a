"""Does a search by speed name the right release, and none where nothing got slower?"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.timing import Figure

_TRIALS = int(os.environ.get("BENCH_TRIALS", "100"))
_RELEASES = [f"1.{minor}.0" for minor in range(10, 18)]
# The releases of six stand for those of any package. The work is that of a real tokenizer.
_SCRIPT = """
import random, six
from tokenizers import ByteLevelBPETokenizer, pre_tokenizers
import repro_probe as probe

alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
tokenizer = ByteLevelBPETokenizer({byte: index for index, byte in enumerate(alphabet)}, [])
count = 24 if six.__version__ >= probe.params["slow_from"] else 20
texts = ["".join(random.choices("abcdefgh ", k=80)) for _ in range(count)]
probe.measure("batches/s", lambda: bool(tokenizer.encode_batch(texts)))
"""


def searches(scratch: Path) -> Iterator[Figure]:
    (scratch / "encode.py").write_text(_SCRIPT)

    def search(seed: int, slow_from: str) -> dict[str, Any]:
        words = [f"{scratch}/encode.py", "--package=six", f"--good={_RELEASES[0]}", f"--bad={_RELEASES[-1]}"]
        words += ["--slower=20", "--with=tokenizers==0.22.2", f"slow_from='{slow_from}'", f"seed={seed}"]
        command = [sys.executable, "-m", "harness", "bisect", *words, f"--results={scratch}", "--json"]
        started = time.perf_counter()
        found = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        return {**found, "seconds": time.perf_counter() - started}

    planted = [random.Random(seed).choice(_RELEASES[1:]) for seed in range(_TRIALS)]
    with ThreadPool(len(os.sched_getaffinity(0))) as pool:
        found = pool.starmap(search, enumerate(planted))
        right = sum((each["bad"], each["status"]) == (at, 0) for each, at in zip(found, planted, strict=True))
        wrong = sum(each["bad"] not in (at, None) for each, at in zip(found, planted, strict=True))
        seconds = median(each["seconds"] for each in found)
        measured = f"{right} of {_TRIALS}, and {wrong} wrongly; the median search took {seconds:.0f} s"
        yield Figure("a 20% slowdown placed rightly", measured, "at least 95%", right >= 0.95 * _TRIALS)
        named = sum(bool(each["culprits"]) for each in pool.starmap(search, enumerate(["never"] * _TRIALS)))
        yield Figure("a culprit named where there is none", f"{named} of {_TRIALS}", "none", not named)
