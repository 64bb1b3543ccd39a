"""What the readings of a watched workload see, in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.model import Reading
from harness.verdict.growth import growth_in

MIB = 1 << 20
# With so little time, each reading follows one call.
WATCH = """
import gc, json, mmap, os
from repro_observer import memory

memory._processes = lambda: [os.getpid()]
kept, file, data = [], os.memfd_create("kept"), b"x" * (1 << 20)

def cycle():
    own = [bytearray(data)]
    own.append(own)

def mapped():
    os.write(own := os.memfd_create("mapped"), data)
    kept.append(mmap.mmap(own, 0))
    kept[-1].read()

def call():
    CALL
    return AMOUNT

print(json.dumps(memory.watch(call, 1e-9, False)))
"""


def watched(call, amount="1"):
    folder = Path(harness.__file__).parent / "execution" / "importable"
    script = WATCH.replace("CALL", call).replace("AMOUNT", amount)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder)
    (host,) = growth_in([Reading(*each) for each in json.loads(printed)])
    return host


@pytest.mark.parametrize("call", ["gc.disable(); cycle()", "os.write(file, data)", "mapped()"])
def test_a_leak_that_has_moved_is_seen_and_counted_once(call):
    found = watched(call)
    assert (found.change, found.bytes_per_call) == ("leak", pytest.approx(MIB, rel=0.1))


def test_garbage_that_will_be_collected_is_no_leak():
    assert watched("cycle()").change == "steady"


def test_a_workload_whose_input_is_used_up_is_not_steady():
    found = watched("len(kept) < 5 and kept.append(bytearray(data))", amount="len(kept) < 5")
    assert (found.change, found.calls) == ("unknown", 4)
