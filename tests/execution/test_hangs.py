"""Stacks at a timeout, and telling a hang from slowness."""

import pytest

from support import tool, toy
from support.tool import check

pytestmark = pytest.mark.slow

HANGS = "import time\nwhile not values:\n    time.sleep(0.01)\n" + toy.BUGGY
RANKS = """
import os, subprocess, sys, threading, toy

def barrier():
    threading.Event().wait(None if toy.__file__ else 0)

if "RANK" not in os.environ:
    ranks = [subprocess.Popen([sys.executable, __file__], env=os.environ | {"RANK": each}) for each in "0123"]
    [each.wait() for each in ranks]
elif os.environ["RANK"] == "0":
    toy.mean([])
else:
    barrier()
"""


@pytest.fixture(autouse=True)
def _releases(index):
    tool.publish(index, "3.0", HANGS)
    tool.publish(index, "3.1", toy.RIGHT)


def test_a_timeout_shows_the_stack_of_every_process_grouped(lab):
    lab.write("train.py", RANKS)
    before = lab.repro("check", "train.py", "--before", "toy==3.0", "timeout=3", "--json").sides["before"]
    assert before["error"]["message"] == (
        "still running after 3 s: rank 0 in mean (train.py:11); ranks 1\N{EN DASH}3 in barrier (train.py:5)"
    )
    assert [stack["rank"] for stack in before["stacks"]] == [0, 1, 2, 3, None]


def test_a_hang_is_learnt_saved_and_must_be_passed(lab):
    lab.write("bug.py", "import toy\nif toy.mean([1]) == 1:\n    toy.mean([])\n")
    tool.publish(lab.index, "3.2", "return 0")
    result = check(lab, "bug.py", "--after", "toy==3.2", "--hang", "timeout=1.5", "--save", "stuck")
    assert result.comparison["signature"] == {"hang": ["mean (bug.py)"]}
    assert list(result.verdicts.values()) == ["fixed", "masked"]
    assert lab.repro("run", "stuck").status == 0


@pytest.mark.parametrize(
    "body",
    [
        "for step in range(999):\n    time.sleep(0.2)",
        "for each in [object()] * 999:\n    time.sleep(0.2)",
        "def a(): time.sleep(0.5)\n" + "a()\n" * 99,
        "toy.mean([1])\nthread = threading.Thread(target=toy.slow)\nthread.start()\nthread.join()",
        "toy.slow()",
        "import asyncio\nasyncio.run(toy.later())",
        "threading.Thread(target=toy.slow).start()\nthreading.Event().wait()",
        "subprocess.run('while true; do sleep 0.1; done', shell=True)",
        "while True:\n    subprocess.run([sys.executable, '-c', ''])",
    ],
)
def test_a_slow_run_is_no_hang(lab, body):
    slow = "import time\ndef mean(values): pass\ndef slow():\n    for step in range(999):\n        time.sleep(0.2)\n"
    slow += (
        "async def later():\n    for step in range(999):\n        await __import__('asyncio').sleep(0.2)\n"
    )
    lab.index.add("toy", "4.0", {"toy.py": slow})
    lab.write("bug.py", f"import subprocess, sys, threading, time, toy\n{body}")
    result = lab.repro("check", "bug.py", "--before", "toy==4.0", "--hang", "timeout=1.5", "--json")
    assert (result.status, result.sides["before"]["reproduced"]) == (3, False)
    assert "not seen to be stuck" in result.sides["before"]["error"]["message"]


@pytest.mark.fixes
def test_a_servers_hang_is_in_its_handler_and_is_bisected(lab):
    tool.publish(lab.index, "3.2", toy.RIGHT)
    ends = ("--package", "toy", "--bad", "3.0", "--good", "3.2", "--hang", "timeout=4", "--json")
    found = lab.repro(
        "bisect", *ends, "--serve", "toy serve --port $PORT", "--", "curl", "localhost:$PORT/mean"
    ).json
    assert (found["good"], "stuck: in mean (core.py:" in found["steps"][0]["detail"]) == ("3.1", True)


def test_with_hang_a_crash_is_not_the_bug(lab):
    lab.write("bug.py", "import toy\ntoy.mean([])")
    result = lab.repro("check", "bug.py", "--before", "toy==1.0", "--after", "toy==2.0", "--hang", "--json")
    assert result.verdicts == {"after": "not-reproduced"}
