"""Stands in for the NVIDIA driver. Each file in $SIMULATED_GPUS is a GPU, and holds its used bytes."""

import os
from pathlib import Path
from types import SimpleNamespace

_GPUS = Path(os.environ["SIMULATED_GPUS"])


class NVMLError(Exception):
    pass


def nvmlInit():
    pass


def nvmlSystemGetDriverVersion():
    return "999.1"


def nvmlDeviceGetCount():
    return len(list(_GPUS.glob("[0-9]")))


def nvmlDeviceGetHandleByIndex(index):
    return index


def nvmlDeviceGetUUID(index):
    return f"GPU-{index}{index}{index}{index}-simulated"


def nvmlDeviceGetName(index):
    return "Simulated GPU"


def nvmlDeviceGetMemoryInfo(index):
    return SimpleNamespace(total=80 << 30, used=int((_GPUS / str(index)).read_text() or 0))


def nvmlDeviceGetComputeRunningProcesses(index):
    return []
