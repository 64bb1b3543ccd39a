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
_RELEASES = ["2023.1", "2023.2", "2023.3", "2023.4", "2024.1", "2024.2", "2025.1", "2025.2"]
# The releases of tzdata stand for those of any package. The work is that of a real tokenizer.
_SCRIPT = """
import random, tzdata
from tokenizers import ByteLevelBPETokenizer, pre_tokenizers
import repro_probe as probe

alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
tokenizer = ByteLevelBPETokenizer({byte: index for index, byte in enumerate(alphabet)}, [])
count = 24 if tzdata.__version__ >= probe.params["slow_from"] else 20
texts = ["".join(random.choices("abcdefgh ", k=80)) for _ in range(count)]
probe.measure("batches/s", lambda: bool(tokenizer.encode_batch(texts)))
"""


def searches(scratch: Path) -> Iterator[Figure]:
    (scratch / "encode.py").write_text(_SCRIPT)

    def search(seed: int, slow_from: str) -> dict[str, Any]:
        words = [f"{scratch}/encode.py", f"--good={_RELEASES[0]}", f"--bad={_RELEASES[-1]}"]
        words += [
            "--package=tzdata",
            "--slower=20",
            "--with=tokenizers==0.22.2",
            f"slow_from='{slow_from}'",
            f"seed={seed}",
        ]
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
        found = pool.starmap(search, enumerate(["never"] * _TRIALS))
        cleared = sum((each["bad"], each["status"]) == (None, 1) for each in found)
        yield Figure("no slowdown, and it says so", f"{cleared} of {_TRIALS}", "all", cleared == _TRIALS)
