"""Whether a side's torch can use this machine's GPUs. If not, torch only warns, and scripts take the CPU."""

import re
import sys
from functools import cache
from pathlib import Path

from harness.environment.build import Environment
from harness.environment.tools import run_tool
from harness.execution.gpus import Inventory
from harness.model import Judgement
from harness.text import decode

_CUDA = re.compile(r"""(?m)^cuda\b[^=\n]*= *(?:None|["'](\d+)\.(\d+))""")
# It makes no context, so it takes no memory of the GPU. Whether there is a library, NVML has said.
_START_CUDA = """
import ctypes, os, signal, sys
signal.alarm(120)
os.environ["CUDA_VISIBLE_DEVICES"] = sys.argv[1]
try:
    cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_char_p(b"")
except OSError:
    sys.exit()
if status := cuda.cuInit(0):
    cuda.cuGetErrorName(status, ctypes.byref(name))
    print(name.value.decode() if name.value else f"error {status}")
"""


def on_device(environment: Environment, device: str, inventory: Inventory) -> Environment | Judgement:
    why = why_no_gpu(environment, inventory) if device == "cuda" else None
    return Judgement.not_run("skipped", why) if why else environment


def why_no_gpu(environment: Environment, inventory: Inventory) -> str | None:
    found = _CUDA.search(_torch_version_file([*environment.overlays, *environment.python.import_paths]))
    if found is None:
        return None
    torch, or_else = f"torch {environment.packages.get('torch', '')}".strip(), "or give device=cpu"
    if not found[1]:
        return f"{torch} is built without CUDA; use another build, {or_else}"
    if inventory.cuda is None:
        return f"driver {inventory.driver} has no CUDA library here, which {torch} needs; add it, {or_else}"
    # Since CUDA 11, a driver runs what was built with any release of its own major version.
    needed = (int(found[1]), 0 if int(found[1]) >= 11 else int(found[2]))
    if inventory.cuda >= needed:
        fault = _fault_of_cuda(inventory.gpus[0].uuid) if inventory.gpus else ""
        return (
            f"CUDA does not start with driver {inventory.driver} ({fault}); mend that, {or_else}"
            if fault
            else None
        )
    major, minor = inventory.cuda
    return (
        f"driver {inventory.driver} is too old for {torch}: it supports CUDA {major}.{minor}, and that torch"
        f" is built for {found[1]}.{found[2]}; update the driver, use an older torch, {or_else}"
    )


@cache
def _fault_of_cuda(gpu: str) -> str:
    """NVML lists GPUs that CUDA cannot use, as without /dev/nvidia-uvm or the fabric manager."""
    return run_tool(sys.executable, "-IS", "-c", _START_CUDA, gpu).strip()


def _torch_version_file(sites: list[Path]) -> str:
    """Read and not imported, which would take seconds."""
    files = (site / "torch" / "version.py" for site in sites)
    return next((decode(file.read_bytes()) for file in files if file.is_file()), "")
