"""Loading with a device map is many times slower than before (huggingface/accelerate#2911)."""

import gc
import weakref

import torch
from accelerate.utils import release_memory, set_module_tensor_to_device

import repro_probe as probe

DEVICE = torch.device("cpu") if probe.params["device_as"] == "object" else "cpu"

gc.unfreeze()  # preloading hides torch's objects from the collector, and they are what takes the time
torch.manual_seed(probe.seed)
checkpoint = torch.nn.Linear(64, 64, bias=False).state_dict()


def load() -> dict[str, torch.Tensor]:
    model = torch.nn.Linear(64, 64, bias=False, device="meta")
    for name, tensor in checkpoint.items():
        set_module_tensor_to_device(model, name, DEVICE, tensor)
    return model.state_dict()


def frees_a_cycle() -> bool:
    model = torch.nn.Identity()
    model.owners = [model]
    alive = weakref.ref(model)
    gc.collect()  # it is now too old for a passing collection to free it
    del model
    release_memory()
    return alive() is None


if not probe.is_only_timed:
    weight = load()["weight"]
    probe.check(
        "the loaded weights equal the checkpoint", not weight.is_meta and weight.equal(checkpoint["weight"])
    )
    probe.check("release_memory still frees a cycle", frees_a_cycle())

probe.measure("tensors/s", lambda: len(load()))
