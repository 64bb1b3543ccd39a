"""On a real GPU, with the torch of python3 on the PATH, or of $GPU_TEST_PYTHON."""

import os
import subprocess

import pytest

from harness.execution.gpus import discover, used_bytes

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not discover().gpus, reason="no GPU")]

PYTHON = os.environ.get("GPU_TEST_PYTHON", "python3")
GIB = "import time, torch\nheld = torch.ones(1 << 28, device='cuda')\n"


@pytest.fixture
def on_gpu(lab):
    if subprocess.run([PYTHON, "-c", "import torch"], capture_output=True).returncode:
        pytest.skip(f"{PYTHON} has no torch; set GPU_TEST_PYTHON")

    def run(script, *words):
        lab.plain_bug(script)
        lab.run("env=host", f"python={PYTHON}", *words, CUDA_VISIBLE_DEVICES=discover().gpus[0].uuid)
        return lab.records()[-1]

    return run


def test_discovery_agrees_with_nvidia_smi():
    listed = subprocess.check_output(
        ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"], text=True
    )
    assert {f"{gpu.index}, {gpu.uuid}, {gpu.name}" for gpu in discover().gpus} <= set(listed.splitlines())


def test_the_script_gets_the_recorded_gpu_and_its_memory_is_counted(on_gpu):
    uuid = discover().gpus[0].uuid.removeprefix("GPU-")
    record = on_gpu(f"{GIB}assert str(torch.cuda.get_device_properties(0).uuid) == '{uuid}'\ntime.sleep(1)")
    assert record["outcome"] == "pass"
    assert record["peak_gpu_bytes"] >= 1 << 30


def test_timing_waits_for_the_device(on_gpu):
    # Launching takes microseconds; 200 million cycles take a tenth of a second.
    record = on_gpu(
        f"{GIB}import repro_probe\nrepro_probe.measure('calls/s', lambda: torch.cuda._sleep(200_000_000) or 1)"
    )
    assert max(record["throughput"]["samples"]) < 100


def test_running_out_of_gpu_memory_is_oom(on_gpu):
    assert on_gpu("import torch\ntorch.ones(1 << 40, device='cuda')")["outcome"] == "oom"


def test_memory_is_free_again_after_a_timeout(on_gpu):
    at_start = used_bytes(discover().gpus[:1])
    assert on_gpu(f"{GIB}time.sleep(600)", "timeout=30")["outcome"] == "timeout"
    assert used_bytes(discover().gpus[:1]) < at_start + (1 << 29)
