from types import SimpleNamespace

import pytest

from harness.verdict.memory import compare_memory, memory_status, worse
from support import toy

MB = 1 << 20
# The toy says how much to take, and whether a child takes it.
TAKING = toy.SCRIPT + (
    "import os, time\n"
    "held = b'x' * (60 << 20)\n"
    "for _ in range(getattr(toy.mean, 'children', 0)):\n"
    "    if os.fork() == 0:\n"
    "        own = b'x' * (toy.mean.each << 20)\n"
    "        time.sleep(1.5)\n"
    "        os._exit(0)\n"
    "for _ in range(getattr(toy.mean, 'children', 0)):\n"
    "    os.wait()\n"
)


def runs(host, gpu=None):
    usual = {"outcome": "pass", "purpose": "judging", "peak_gpu_bytes": gpu and gpu * MB}
    return [SimpleNamespace(**usual, peak_host_bytes=each * MB) for each in host]


@pytest.mark.parametrize(
    ("before", "side", "change", "of", "status"),
    [
        (runs([1000]), runs([1040]), "same", "host", 0),
        (runs([20]), runs([30]), "same", "host", 0),
        (runs([1000]), runs([1080]), "more", "host", 0),
        (runs([1000]), runs([1200]), "more", "host", 1),
        (runs([1000]), runs([500]), "less", "host", 0),
        (runs([1000, 1000, 1300]), runs([1200, 1250, 1300]), "unknown", "host", 3),
        (runs([1000], 400), runs([500], 800), "more", "gpu", 1),
        (runs([1000], 0), runs([500], 800), "more", "gpu", 1),
        (runs([1000], 0), runs([500], 2), "less", "host", 0),
        (runs([1000], 400), runs([1000], 200), "less", "gpu", 0),
        (runs([1000, 1000, 1300], 400), runs([1200, 1250, 1300], 430), "more", "gpu", 3),
    ],
)
def test_the_finding_is_the_worse_of_host_and_gpu_and_the_gate_holds_each(before, side, change, of, status):
    found = compare_memory(before, side)
    assert (worse(found).change, worse(found).of, memory_status(found, 10)) == (change, of, status)


@pytest.mark.slow
def test_the_gate_counts_the_whole_tree_and_shared_pages_once(lab):
    lab.bug(TAKING)
    fixes = lab.fixes(*(f"mean.children, mean.each = 2, {each}\n{toy.RIGHT}" for each in (0, 50)))
    result = lab.run(*fixes, "--fail-on-memory", "50")
    forks, takes = result.sides["fix"], result.sides["fix-2"]
    assert (forks["memory"]["change"], forks["status"]) == ("same", 0)
    assert (takes["memory"]["change"], takes["verdict"], result.status) == ("more", "fixed", 1)
    assert takes["memory"]["ratio"] > 2
    assert takes["control"]["runs"] == 3
    assert result.comparison["notes"] == ["fix-2: it uses more memory than allowed"]


def test_a_gate_with_nothing_to_compare_cannot_tell(lab):
    lab.bug(control={})
    result = lab.run(*lab.fixes(toy.RIGHT), "--fail-on-memory", "10")
    assert (result.status, result.sides["fix"]["memory"]) == (3, None)
    assert "give a control" in result.comparison["notes"][0]
    # History and the exports still get its peak.
    assert result.sides["fix"]["peak_host_bytes"] == lab.records()[1]["peak_host_bytes"]
