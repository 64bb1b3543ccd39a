"""A torch that cannot use the simulated driver."""

import shutil
import subprocess

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")]

LIBRARY = """
int cuInit(unsigned flags) { return STATUS; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_SYSTEM_NOT_READY"; return 0; }
"""


def check_on(lab, driver, built_for, status_of_cuda=0):
    """One side for each release of a toy torch, which is built for that CUDA."""
    lab.simulate_gpus(1)
    lab.write(*driver)
    source, library = lab.write("lib/cuda.c", LIBRARY), lab.root / "lib/libcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-DSTATUS={status_of_cuda}", "-o", library, source], check=True
    )
    lab.variables["LD_LIBRARY_PATH"] = str(library.parent)
    for number, cuda in enumerate(built_for, 1):
        files = {
            "torch/__init__.py": "",
            "torch/version.py": f"debug = False\ncuda: 'str | None' = {cuda!r}\n",
        }
        lab.index.add("torch", f"{number}.0", files)
    after = [f"--after=torch=={number + 1}.0" for number in range(1, len(built_for))]
    return lab.repro("check", "--before=torch==1.0", *after, "--json", "--", "true")


def test_only_sides_whose_torch_cannot_use_the_driver_are_skipped(lab):
    result = check_on(lab, ("gpus/cuda", "12020"), ["13.0", "12.8", None])
    too_new, fitting, without_cuda = result.sides.values()
    assert [side["outcome"] for side in result.sides.values()] == ["skipped", "pass", "skipped"]
    assert (result.comparison["device"], fitting["error"]) == ("cuda", None)
    assert "driver 999.1 is too old for torch 1.0: it supports CUDA 12.2" in too_new["error"]["message"]
    assert "torch 3.0 is built without CUDA" in without_cuda["error"]["message"]
    shell = lab.repro("shell", *lab.root.glob("results/*Z-*"), "--side", "before", "--", "true")
    assert (shell.status, "too old" in shell.err) == (3, True)


def test_a_driver_without_its_cuda_library_leaves_only_device_cpu(lab):
    result = check_on(lab, ("gpus/nvmlSystemGetCudaDriverVersion_v2", "LIBRARY_NOT_FOUND"), ["12.8"])
    assert (result.status, "no CUDA library" in result.sides["before"]["error"]["message"]) == (3, True)
    on_cpu = lab.repro("check", "--before=torch==1.0", "device=cpu", "--json", "--", "true")
    assert on_cpu.sides["before"]["outcome"] == "pass"


def test_a_driver_that_fits_but_cannot_start_cuda_is_told(lab):
    result = check_on(lab, ("gpus/cuda", "12080"), ["12.8"], status_of_cuda=802)
    assert (result.status, "SYSTEM_NOT_READY" in result.sides["before"]["error"]["message"]) == (3, True)
