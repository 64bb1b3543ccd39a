"""GPUs, with a simulated driver. The tests marked `gpu` need a real one."""

import pynvml
import pytest

from harness.execution import gpus
from harness.execution.gpus import visible
from harness.model import Gpu

INSTALLED = [Gpu(index, f"GPU-a{index}f", "", 0) for index in range(3)]


@pytest.mark.parametrize(
    ("setting", "indices"),
    [
        (None, [0, 1, 2]),
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("1,7,0", [1]),
        ("GPU-a2f,GPU-a0", [2, 0]),
        ("GPU-a", []),
        ("0,0", []),
    ],
)
def test_visible_devices(setting, indices):
    assert [gpu.index for gpu in visible(INSTALLED, setting)] == indices


def test_a_gpu_is_assigned_and_recorded_with_its_peak_memory(lab):
    lab.simulate_gpus(4)
    stand_ins = [{"name": "kernel", "detail": "", "only_on": "cpu"}]
    script = f"""
        import os, pathlib, time, repro_probe as probe
        assert probe.device == "cuda"
        used = pathlib.Path("{lab.root}/gpus", os.environ["CUDA_VISIBLE_DEVICES"])
        used.write_text("5000"); time.sleep(1); used.write_text("0")
    """
    lab.plain_bug(script, stand_ins=stand_ins)
    lab.run(CUDA_VISIBLE_DEVICES="GPU-2222,0")
    (record,) = lab.records()
    assert (record["outcome"], record["driver"], record["stand_ins"]) == ("pass", "999.1", [])
    assert ([gpu["index"] for gpu in record["gpus"]], record["peak_gpu_bytes"]) == ([2], 5000)


def test_device_cpu_hides_the_gpus(lab):
    lab.simulate_gpus(1)
    lab.plain_bug("import os\nassert os.environ['CUDA_VISIBLE_DEVICES'] == ''")
    result = lab.run("device=cpu")
    assert (result.comparison["device"], result.sides["before"]["outcome"]) == ("cpu", "pass")


@pytest.mark.parametrize(
    ("words", "variables", "reason"),
    [
        (["device=cuda"], {"CUDA_VISIBLE_DEVICES": ""}, "device=cuda needs 1 GPU, found none (CUDA_VISIBLE"),
        (["scale=full"], {}, "needs 4 GPUs, found 2"),
    ],
)
def test_too_few_gpus_is_skipped_before_anything_is_installed(lab, words, variables, reason):
    lab.simulate_gpus(2)
    lab.bug(variants=[{"when": {"scale": "full"}, "set": {"gpus": 4}}])
    result = lab.run(*words, **variables)
    assert (result.status, result.sides["before"]["outcome"]) == (3, "skipped")
    assert reason in result.sides["before"]["error"]["message"]
    assert not lab.index.downloads


@pytest.mark.slow
def test_two_invocations_never_hold_one_gpu(lab):
    lab.simulate_gpus(1)
    lab.plain_bug(f"import os, time\nos.mkdir('{lab.root}/held'); time.sleep(1); os.rmdir('{lab.root}/held')")
    both = [lab.start("run", "toy", "--json") for _ in range(2)]
    assert [lab.finish(each).sides["before"]["outcome"] for each in both] == ["pass", "pass"]


def simulate(lab, count, files):
    lab.simulate_gpus(count)
    for name, text in files.items():
        lab.write(f"gpus/{name}", text)
    lab.plain_bug("import os\nprint('given', os.environ['CUDA_VISIBLE_DEVICES'])")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("nvmlDeviceGetHandleByIndex", "NO_PERMISSION"),
        ("nvmlDeviceGetUUID", "GPU_IS_LOST"),
        ("nvmlDeviceGetMemoryInfo", "GPU_IS_LOST"),
    ],
)
def test_a_faulty_gpu_hides_no_other_and_shifts_no_index(lab, call, error):
    simulate(lab, 2, {f"0.{call}": error})
    result = lab.run()
    assert [gpu["index"] for gpu in result.comparison["gpus"]] == [1]
    assert b"given GPU-1111-simulated" in lab.log(result.sides["before"])
    assert f"GPU 0: {error}" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "variables", "reason"),
    [
        ({"nvmlInit": "LIB_RM_VERSION_MISMATCH"}, {}, "MISMATCH"),
        ({"0.nvmlDeviceGetUUID": "GPU_IS_LOST", "1.nvmlDeviceGetUUID": "GPU_IS_LOST"}, {}, "GPU 1"),
        ({"1.nvmlDeviceGetUUID": "GPU_IS_LOST"}, {"CUDA_VISIBLE_DEVICES": "1"}, "GPU 1"),
        ({"1.nvmlDeviceGetUUID": "GPU_IS_LOST"}, {"CUDA_VISIBLE_DEVICES": "GPU-1111"}, "GPU 1"),
        ({}, {"CUDA_VISIBLE_DEVICES": "MIG-1111"}, "hides all 2"),
    ],
)
def test_gpus_that_cannot_be_used_do_not_move_a_run_to_the_cpu(lab, files, variables, reason):
    simulate(lab, 2, files)
    result = lab.run(**variables)
    assert (result.status, result.sides["before"]["outcome"]) == (3, "skipped")
    assert reason in result.sides["before"]["error"]["message"]
    assert lab.run("device=cpu", **variables).sides["before"]["outcome"] == "pass"
    assert lab.run(CUDA_VISIBLE_DEVICES="").sides["before"]["outcome"] == "pass"


@pytest.mark.slow
def test_doctor_names_a_faulty_gpu(lab):
    simulate(lab, 2, {"0.nvmlDeviceGetUUID": "GPU_IS_LOST"})
    checks = {each["name"]: each for each in lab.repro("doctor", "--no-builtin", "--json").json["checks"]}
    assert not checks["gpus"]["ok"]
    assert checks["gpus"]["detail"] == "GPU 0: GPU_IS_LOST; usable: 1: Simulated GPU (80 GiB)"


@pytest.mark.parametrize(
    ("error", "vendor", "is_fault"),
    [
        (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, "0x10de", False),
        (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "0x8086", False),
        (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "0x10de", True),
    ],
)
def test_a_machine_without_a_driver_is_a_cpu_machine(monkeypatch, tmp_path, error, vendor, is_fault):
    def fail():
        raise pynvml.NVMLError(error)

    (tmp_path / "card").mkdir()
    (tmp_path / "card/vendor").write_text(f"{vendor}\n")
    monkeypatch.setattr(gpus, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert bool(gpus.discover().faults) == is_fault


@pytest.mark.slow
def test_a_gpu_that_does_not_report_its_memory_is_used(lab):
    queries = ("nvmlDeviceGetMemoryInfo", "nvmlDeviceGetComputeRunningProcesses")
    simulate(lab, 1, {f"0.{query}": "NOT_SUPPORTED" for query in queries})
    lab.run()
    (record,) = lab.records()
    assert (record["outcome"], record["device"], record["peak_gpu_bytes"]) == ("pass", "cuda", None)


@pytest.mark.slow
def test_only_a_gpu_with_an_idle_mps_server_is_free(lab):
    server = "/usr/bin/nvidia-cuda-mps-server"
    busy = {"0.compute": server, "0.mps": "python", "1.compute": f"{server}\npython", "2.compute": "hidden"}
    lost = {"3.nvmlDeviceGetComputeRunningProcesses": "GPU_IS_LOST"}
    simulate(lab, 5, {**busy, **lost, "4.compute": server})
    assert [gpu["index"] for gpu in lab.run("timeout=5").comparison["gpus"]] == [4]
