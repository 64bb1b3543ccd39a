"""Train a model for a few steps, and check what must hold of any."""

import tempfile
from importlib import import_module

import torch

import repro_probe as probe
from repro_workloads.checking import check_all
from repro_workloads.training import properties
from repro_workloads.training.subject import Subject
from repro_workloads.training.timing import measure_steps


def main(folder: str) -> None:
    backend = import_module(f"repro_workloads.training.on_{probe.params['backend']}").Backend
    subject = Subject(backend, folder)
    check_all(properties.BY_NAME, subject)
    # Older Trainers log four decimals, which is about as much as float16 holds.
    kind = torch.float16 if probe.params["dtype"] == "float32" else torch.bfloat16
    probe.record("losses", torch.tensor(subject.whole.losses, dtype=kind))
    measure_steps(subject)


with tempfile.TemporaryDirectory() as scratch:
    main(scratch)
