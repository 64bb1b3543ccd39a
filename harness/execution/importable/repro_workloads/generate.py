"""Generate with a model on a backend, and check what must hold of any."""

import torch

import repro_probe as probe
from repro_workloads.checking import NotPromised, check_all
from repro_workloads.generating import backends
from repro_workloads.generating.checks import chosen
from repro_workloads.generating.reference import load_reference
from repro_workloads.generating.timing import measure_phases, measure_whole


def main() -> None:
    params = probe.params
    try:
        reference = load_reference(probe.model(), params, probe.seed, probe.device)
        backend = backends.start(params["backend"], reference)
    except NotPromised as reason:
        probe.skip(str(reason))
    if not probe.is_only_timed:
        check_all(chosen(reference), backend, reference)
        [[first]] = backend.answer(reference.prompts[:1], 1)
        probe.record("log-probabilities", torch.tensor(first.highest, dtype=backend.dtype))
        if params["dtype"] == "float32":  # in half precision, two tokens often tie
            probe.record("tokens", first.tokens)

    # At tiny widths both phases are mostly Python, so figures of their own would say nothing of the model.
    (measure_whole if params["scale"] == "tiny" else measure_phases)(backend, reference)


if __name__ == "__main__":  # an engine's workers import this file too
    with torch.no_grad():
        main()
