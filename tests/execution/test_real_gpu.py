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

    def run(script, *words, **config):
        lab.plain_bug(script, **config)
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


def test_an_empty_cuda_visible_devices_hides_the_gpu(lab):
    lab.plain_bug("import os\nassert os.environ['CUDA_VISIBLE_DEVICES'] == ''")
    assert lab.run(CUDA_VISIBLE_DEVICES="").comparison["device"] == "cpu"


def test_a_forked_run_can_use_the_gpu(on_gpu):
    record = on_gpu(f"{GIB}assert held.sum() == 1 << 28", "repeats=2", preload=["torch"])
    assert (record["outcome"], record["repeat"]) == ("pass", 1)


def test_two_invocations_never_hold_the_gpu(lab, on_gpu):
    lab.plain_bug(f"import os\nos.mkdir('{lab.root}/held')\n{GIB}os.rmdir('{lab.root}/held')")
    words = ("run", "toy", "--json", "env=host", f"python={PYTHON}")
    both = [lab.start(*words, CUDA_VISIBLE_DEVICES=discover().gpus[0].uuid) for _ in range(2)]
    assert [lab.finish(each).sides["before"]["outcome"] for each in both] == ["pass", "pass"]


def test_a_gpu_with_other_work_is_left_alone(on_gpu):
    holder = [PYTHON, "-c", f"{GIB}print(flush=True)\ninput()"]
    only_the_first = os.environ | {"CUDA_VISIBLE_DEVICES": discover().gpus[0].uuid}
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=only_the_first) as other:
        other.stdout.readline()
        record = on_gpu("", "timeout=2")
        other.communicate(b"\n")
    assert (record["outcome"], "busy" in record["error"]["message"]) == ("skipped", True)


def test_a_leak_of_tensors_is_seen_in_torchs_allocator(on_gpu, lab):
    leaks = "kept.append(torch.ones(1 << 18, device='cuda')) or 1"
    on_gpu(f"{GIB}import repro_probe\nkept = []\nrepro_probe.measure('calls/s', lambda: {leaks})")
    growth = {each["of"]: each for each in lab.records("comparison")[-1]["sides"][0]["growth"]}
    assert (growth["gpu"]["change"], growth["gpu"]["bytes_per_call"]) == ("leak", pytest.approx(1 << 20))
