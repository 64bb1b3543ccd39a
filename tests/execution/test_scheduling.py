"""Real processes on a simulated inventory of 8 GPUs."""

import pytest

from support.lab import wait_for

pytestmark = pytest.mark.slow

# Holds a marker for each of its GPUs until it is told to go, and fails if one is taken already.
HOLD = """
import os, pathlib, time, repro_probe as probe
root = pathlib.Path("{root}")
held = [root / f"held-{{gpu}}" for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
for marker in held:
    marker.mkdir()
(root / f"started-{{probe.gpus}}-{{probe.seed}}").touch()
while not ((root / f"go-{{probe.seed}}").exists() or (root / "go").exists()):
    time.sleep(0.02)
for marker in held:
    marker.rmdir()
"""


@pytest.fixture
def node(lab):
    lab.simulate_gpus(8)
    lab.plain_bug(HOLD.format(root=lab.root))
    lab.plain_bug(HOLD.format(root=lab.root), name="large", gpus=4)
    return lab


def started(lab):
    return {path.name.removeprefix("started-") for path in lab.root.glob("started-*")}


def outcomes(lab, process):
    return {cell["sides"][0]["outcome"] for cell in lab.finish(process).json["comparisons"]}


def test_small_jobs_fill_the_gpus_but_do_not_starve_a_large_one(node):
    small = node.start("run", "toy", "seed=range(16)", "launcher.jobs=8", "--json")
    wait_for(lambda: len(started(node)) == 8)
    first = sorted(started(node))
    large = node.start("run", "large", "seed=99", "--json")
    wait_for(lambda: list(node.root.glob("leases/*.ticket")))
    for name in first[:4]:
        node.write(f"go-{name.removeprefix('1-')}", "")
    wait_for(lambda: len(started(node)) > 8)
    assert started(node) - set(first) == {"4-99"}
    node.write("go", "")
    assert outcomes(node, small) == outcomes(node, large) == {"pass"}


def test_a_gpu_with_someone_elses_work_is_left_alone(node):
    node.write("go", "")
    for index in (0, 1, 2, 4, 5):
        node.write(f"gpus/{index}", str(40 << 30))
    large = node.start("run", "large", "timeout=3", "--json")
    assert outcomes(node, node.start("run", "toy", "seed=range(6)", "launcher.jobs=8", "--json")) == {"pass"}
    assert "5 of 8 stayed busy" in node.finish(large).sides["before"]["error"]["message"]
    assert {gpu["index"] for record in node.records() for gpu in record["gpus"]} <= {3, 6, 7}


def test_a_lease_and_a_place_in_the_queue_die_with_their_holder(node):
    one = {"CUDA_VISIBLE_DEVICES": "5"}
    holder = node.start("run", "toy", **one)
    wait_for(lambda: started(node))
    waiter = node.start("run", "toy", **one)
    wait_for(lambda: list(node.root.glob("leases/*.ticket")))
    for process in (waiter, holder):
        process.kill()
        node.finish(process)
    node.plain_bug("pass")
    assert node.run(**one).sides["before"]["outcome"] == "pass"
