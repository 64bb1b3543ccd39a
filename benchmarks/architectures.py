"""How many of the newest transformers' architectures become a tiny checkpoint that generates."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import harness
from benchmarks.timing import Figure
from harness.environment.tools import uv

IMPORTABLE = Path(harness.__file__).parent / "execution" / "importable"
# A few vision towers and processors import the last three.
PACKAGES = ("transformers", "torch==2.8.0", "torchvision", "pillow", "timm", "scipy", "num2words")


def architectures(scratch: Path) -> Iterator[Figure]:
    python = scratch / "venv" / "bin" / "python"
    uv("venv", "--python", sys.executable, scratch / "venv")
    uv("pip", "install", "--python", python, *PACKAGES)
    [installed] = scratch.glob("venv/lib/*/site-packages/transformers-*.dist-info")
    variables = {"PYTHONPATH": str(IMPORTABLE), "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [python, "-m", "repro_models.survey"], env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    results = [json.loads(line) for line in done.stdout.splitlines()]

    for each in results:
        if "failure" in each:
            print(f"  {each['source']}: {each['failure']}")
        elif each["blind_to"]:
            print(f"  {each['source']}: generates, but takes no notice of: {', '.join(each['blind_to'])}")
    for kind in sorted({each["kind"] for each in results}):
        of_kind = ["failure" not in each for each in results if each["kind"] == kind]
        print(f"  {kind}: {sum(of_kind)} of {len(of_kind)}")
    passed = sum("failure" not in each for each in results)
    seconds = sum(each.get("cpu_seconds", 0) for each in results)
    yield Figure(
        f"architectures of {installed.stem} that build, reload and generate",
        f"{passed} of {len(results)}, {passed / len(results):.1%}, in {seconds:.0f} s of CPU time",
        "at least 90%",
        passed >= 0.9 * len(results),
    )


def generate_sweep(scratch: Path) -> Iterator[Figure]:
    """With the packages installed, and no checkpoint built yet."""
    listing = scratch / "listing.py"
    listing.write_text(
        "import repro_models.kinds as k; open('types', 'w').write(' '.join(k.generating_types()))"
    )
    harness.check(listing, before="transformers", requirements=PACKAGES[1:4], keep="types", results=scratch)
    models = random.Random(0).sample(sorted(next(scratch.rglob("types")).read_text().split()), 100)
    keys = [f"model={','.join(models)}", f"seed={random.randrange(2**31)}"]
    started = time.perf_counter()
    cells = harness.check("generate", before="transformers", overrides=keys, results=scratch)
    minutes = (time.perf_counter() - started) / 60
    for cell in cells:
        if (before := cell.sides["before"]).outcome != "pass":
            print(f"  {cell.params['model']}: {before.outcome}: {before.failure[:200]}")
    outcomes = Counter(cell.sides["before"].outcome for cell in cells)
    yield Figure(
        "generate on 100 architectures",
        f"{minutes:.1f} min; {', '.join(f'{count} {outcome}' for outcome, count in outcomes.most_common())}",
        "under 15 min",
        minutes < 15,
    )
