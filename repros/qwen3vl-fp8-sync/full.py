"""The report's own command, on four GPUs. checked_trainer.py judges each sync from inside the ranks."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import command

import repro_probe as probe
from tiny.images import picture

VARIABLES = {
    "NPROC_PER_NODE": "4",
    "NVTE_CUDA_INCLUDE_DIR": f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/include",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True,garbage_collection_threshold:0.8",
    "OMP_NUM_THREADS": "14",
    "IMAGE_MAX_TOKEN_NUM": "1024",
    "VIDEO_MAX_TOKEN_NUM": "128",
    "FPS_MAX_FRAMES": "16",
    "MAX_PIXELS": "602112",
}


def megatron_folder() -> str:
    """ms-swift clones Megatron-LM unless it is told where one is."""
    spec = importlib.util.find_spec("megatron") and importlib.util.find_spec("megatron.training")
    if not (spec and spec.origin):
        probe.skip("megatron.training is missing; put Megatron-LM core_r0.15.0 on PYTHONPATH")
    return str(Path(spec.origin).parents[2])


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


variables = {**os.environ, **VARIABLES, "MEGATRON_LM_PATH": megatron_folder(), "MASTER_PORT": free_port()}
with Path(command.DATASET).open("w") as dataset:
    for number in range(64):
        path = Path(f"{number}.png").resolve()
        picture(448, 448, probe.seed + number).save(path)
        messages = [{"role": "user", "content": "<image>Name the colours in the top row."}]
        print(json.dumps({"messages": messages, "images": [str(path)]}), file=dataset)

megatron = [sys.executable, "-m", "swift.cli._megatron.main"]
options = command.options(probe.params["model.path"])
sys.exit(subprocess.run([*megatron, "rlhf", *options], env=variables, check=False).returncode)
