"""The GPUs that NVML reports, narrowed as CUDA would by CUDA_VISIBLE_DEVICES."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pynvml
from msgspec import Struct

from harness import progress
from harness.model import Gpu

# The driver and a desktop take about this much.
_IDLE_BYTES = 2 << 30
_MPS_SERVER = "nvidia-cuda-mps-server"
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA = "0x10de"


class Inventory(Struct, frozen=True):
    gpus: tuple[Gpu, ...] = ()
    """Those that are visible and usable."""
    driver: str | None = None
    why_none: str = ""
    faults: tuple[str, ...] = ()
    """What keeps a GPU of this machine from being used, unless the user hides it."""
    has_gaps: bool = False
    """CUDA does not count a device that it cannot open, so its indices may not be NVML's."""
    cuda: tuple[int, int] | None = None
    """The newest CUDA that the driver supports. None if its CUDA library cannot be loaded."""


def discover() -> Inventory:
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    # Any other setting, such as "" or -1, hides every GPU on purpose.
    wanted = setting is None or bool(re.match(r"\s*(\d|GPU-|MIG-)", setting))
    try:
        pynvml.nvmlInit()
        count, driver = pynvml.nvmlDeviceGetCount(), pynvml.nvmlSystemGetDriverVersion()
    except pynvml.NVMLError as error:
        why = f"NVML: {error}"
        return Inventory(why_none=why, faults=(why,) if wanted and not _has_no_driver(error) else ())
    installed, broken = [], {}
    for index in range(count):
        try:
            installed.append(_describe(index))
        except pynvml.NVMLError as error:
            installed.append(Gpu(index, "", "", 0))
            broken[index] = f"GPU {index}: {error}"
    chosen = visible(installed, setting)
    faults = tuple(broken[gpu.index] for gpu in chosen if gpu.index in broken)
    if gpus := tuple(gpu for gpu in chosen if gpu.index not in broken):
        for fault in faults:
            progress.say(f"left out {fault}")
        return Inventory(gpus, driver, "", faults, has_gaps=bool(broken), cuda=_cuda_version())
    hidden = f"CUDA_VISIBLE_DEVICES={setting!r} hides all {count}" if count else "NVML lists none"
    if count and wanted and not chosen:
        faults = (hidden, *broken.values())
    return Inventory((), driver, "; ".join(faults) or hidden, faults)


def visible(installed: Sequence[Gpu], setting: str | None) -> tuple[Gpu, ...]:
    """CUDA takes indices and unique UUID prefixes, up to the first entry that names no GPU."""
    if setting is None:
        return tuple(installed)
    chosen: list[Gpu] = []
    for entry in map(str.strip, setting.split(",")):
        named = [
            gpu
            for gpu in installed
            if entry == str(gpu.index) or (entry.startswith("GPU-") and gpu.uuid.startswith(entry))
        ]
        if len(named) != 1:
            break
        if named[0] in chosen:
            return ()  # CUDA refuses a list that names a GPU twice
        chosen += named
    return tuple(chosen)


def used_bytes(gpus: Sequence[Gpu]) -> int | None:
    """Memory in use on whole devices: in a container, NVML's process ids are not ours to match."""
    try:
        handles = [pynvml.nvmlDeviceGetHandleByIndex(gpu.index) for gpu in gpus]
        return sum(int(pynvml.nvmlDeviceGetMemoryInfo(each).used) for each in handles) if gpus else None
    except pynvml.NVMLError:
        return None


def is_busy(gpu: Gpu) -> bool:
    """Whether someone computes on it. From inside a container only the memory shows."""
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(gpu.index)
        running = _processes(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)
        # An MPS server stays when its clients, which are listed apart, have gone.
        if running and all(map(_is_mps_server, running)):
            running = _processes(pynvml.nvmlDeviceGetMPSComputeRunningProcesses, handle)
    except pynvml.NVMLError:
        return True  # it was lost since it was found, and no job must get it
    return not all(map(_is_mps_server, running)) or (used_bytes([gpu]) or 0) > _IDLE_BYTES


def _processes(query: Callable[[Any], list[Any]], handle: Any) -> list[int]:
    try:
        return [process.pid for process in query(handle)]
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise
        return []


def _is_mps_server(pid: int) -> bool:
    try:
        return Path(pynvml.nvmlSystemGetProcessName(pid)).name == _MPS_SERVER
    except pynvml.NVMLError:
        return False


def _has_no_driver(error: Any) -> bool:
    """An image may carry the library to any machine. With a card, a driver that is not loaded is a fault."""
    if error.value == pynvml.NVML_ERROR_DRIVER_NOT_LOADED:
        return not any(file.read_text().strip() == _NVIDIA for file in _PCI_DEVICES.glob("*/vendor"))
    return bool(error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)


def _cuda_version() -> tuple[int, int] | None:
    """NVML asks libcuda, so a forward-compatibility package counts."""
    try:
        major, rest = divmod(int(pynvml.nvmlSystemGetCudaDriverVersion_v2()), 1000)
    except pynvml.NVMLError:
        return None
    return major, rest // 10


def _describe(index: int) -> Gpu:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    try:
        memory_bytes = int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_NOT_SUPPORTED:
            raise
        memory_bytes = 0  # as on a GPU that shares the host's memory
    return Gpu(index, pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle), memory_bytes)
