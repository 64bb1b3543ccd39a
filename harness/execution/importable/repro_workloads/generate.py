"""Generate with a model on a backend, and check what must hold of any."""

import torch

import repro_probe as probe
from repro_workloads.checking import NotPromised, check_all
from repro_workloads.generating import backends
from repro_workloads.generating.checks import chosen
from repro_workloads.generating.reference import load_reference


def main() -> None:
    params = probe.params
    try:
        reference = load_reference(probe.model(), params, probe.seed, probe.device)
        backend = backends.start(params["backend"], reference)
    except NotPromised as reason:
        probe.skip(str(reason))
    check_all(chosen(reference), backend, reference)

    [[first]] = backend.answer(reference.prompts[:1], 1)
    probe.record("log-probabilities", torch.tensor(first.highest, dtype=backend.dtype))
    if params["dtype"] == "float32":  # in half precision, two tokens often tie
        probe.record("tokens", first.tokens)

    def generate() -> int:
        rows = backend.answer(reference.prompts, params["new_tokens"], params["num_beams"], scored=False)
        return sum(len(beams[0].tokens) for beams in rows)

    probe.measure("tokens/s", generate)


if __name__ == "__main__":  # an engine's workers import this file too
    with torch.no_grad():
        main()
