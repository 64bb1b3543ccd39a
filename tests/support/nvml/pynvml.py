"""Stands in for the NVIDIA driver. Each file in $SIMULATED_GPUS with a digit for a name is a GPU.

It holds the GPU's used bytes. Beside it, `0.compute` and `0.mps` name its processes, one a line, and
`0.nvmlDeviceGetUUID` names the error of that call. `nvmlInit` does the same for the driver, and `cuda` holds the
CUDA version that it supports, as NVML writes it.
"""

import os
from pathlib import Path
from types import SimpleNamespace

_GPUS = Path(os.environ["SIMULATED_GPUS"])

NVML_ERROR_NOT_SUPPORTED = 3
NVML_ERROR_NO_PERMISSION = 4
NVML_ERROR_NOT_FOUND = 6
NVML_ERROR_DRIVER_NOT_LOADED = 9
NVML_ERROR_LIBRARY_NOT_FOUND = 12
NVML_ERROR_GPU_IS_LOST = 15
NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18

_process_names = []


class NVMLError(Exception):
    def __init__(self, name):
        super().__init__(name)
        self.value = globals()[f"NVML_ERROR_{name}"]


def _fail_if_told(name):
    if (_GPUS / name).exists():
        raise NVMLError((_GPUS / name).read_text())


def _processes(name):
    names = (_GPUS / name).read_text().split() if (_GPUS / name).exists() else []
    _process_names.extend(names)
    return [SimpleNamespace(pid=_process_names.index(each)) for each in names]


def nvmlInit():
    _fail_if_told("nvmlInit")


def nvmlSystemGetDriverVersion():
    return "999.1"


def nvmlSystemGetCudaDriverVersion_v2():
    _fail_if_told("nvmlSystemGetCudaDriverVersion_v2")
    return int((_GPUS / "cuda").read_text()) if (_GPUS / "cuda").exists() else 99000


def nvmlSystemGetProcessName(pid):
    if _process_names[pid] == "hidden":  # it lies in another container
        raise NVMLError("NOT_FOUND")
    return _process_names[pid]


def nvmlDeviceGetCount():
    return len(list(_GPUS.glob("[0-9]")))


def nvmlDeviceGetHandleByIndex(index):
    _fail_if_told(f"{index}.nvmlDeviceGetHandleByIndex")
    return index


def nvmlDeviceGetUUID(index):
    _fail_if_told(f"{index}.nvmlDeviceGetUUID")
    return f"GPU-{index}{index}{index}{index}-simulated"


def nvmlDeviceGetName(index):
    return "Simulated GPU"


def nvmlDeviceGetMemoryInfo(index):
    _fail_if_told(f"{index}.nvmlDeviceGetMemoryInfo")
    return SimpleNamespace(total=80 << 30, used=int((_GPUS / str(index)).read_text() or 0))


def nvmlDeviceGetComputeRunningProcesses(index):
    _fail_if_told(f"{index}.nvmlDeviceGetComputeRunningProcesses")
    return _processes(f"{index}.compute")


def nvmlDeviceGetMPSComputeRunningProcesses(index):
    _fail_if_told(f"{index}.nvmlDeviceGetMPSComputeRunningProcesses")
    return _processes(f"{index}.mps")
