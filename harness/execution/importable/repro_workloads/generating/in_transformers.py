"""What can be asked only of transformers: how a model loads and saves, and what it makes of its inputs."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from repro_models.loading import Loaded, load
from repro_models.sample import picture
from repro_models.saving import names_in
from repro_models.sections import text_section
from repro_workloads.checking import NotPromised
from repro_workloads.generating import properties
from repro_workloads.generating.backends import Backend, start
from repro_workloads.generating.inputs import Prompt, encoded
from repro_workloads.generating.promises import why_not_padded
from repro_workloads.generating.reference import Reference
from repro_workloads.generating.scores import TOLERANCE, difference, spread
from repro_workloads.texts import text_of


def loading_keeps_the_checkpoint(_: Backend, reference: Reference) -> str:
    return _missing(reference.loaded)


def text_half_keeps_the_dtype(_: Backend, reference: Reference) -> str:
    _require_tiny(reference, "it would load the whole model once more")
    params = reference.params
    dtype = getattr(torch, params["dtype"])
    model = AutoModelForCausalLM.from_pretrained(
        reference.path, torch_dtype=dtype, trust_remote_code=params["remote_code"]
    )
    found = model.get_input_embeddings().weight.dtype
    return "" if found == dtype else f"AutoModelForCausalLM was asked for {dtype}, and gave {found}"


def saving_changes_nothing(_: Backend, reference: Reference) -> str:
    _require_tiny(reference, "it would write the whole model once more")
    model, loaded = reference.model, reference.loaded
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        (loaded.processor or loaded.tokenizer).save_pretrained(folder)
        if strays := sorted(names_in(folder) - names_in(reference.path) - model.state_dict().keys()):
            return f"{len(strays)} tensors get a name that they never had, such as {strays[0]}"
        again = _reloaded(reference, folder)
        if fault := _missing(again.loaded):
            return fault
        found, wanted = (each.logprobs(each.row(reference.prompts[0]), []) for each in (again, reference))
    return difference(found, wanted, spread(wanted), reference.params["dtype"])


def window_takes_effect(_: Backend, reference: Reference) -> str:
    """Taking the window away makes cached equal uncached too."""
    config = reference.model.config.to_dict()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(reference.path, folder, copy_function=os.symlink, dirs_exist_ok=True)
        Path(folder, "config.json").unlink()
        Path(folder, "config.json").write_bytes(reference.uncut_config)
        uncut = _reloaded(reference, folder)
        row = encoded(uncut.loaded, [Prompt(text_of(uncut.loaded.tokenizer, 3 * reference.window, "window"))])
        found, wide = (each.logprobs(row, []) for each in (reference, uncut))
    if (found - wide).nan_to_num().abs().max() > TOLERANCE / 1000:
        return ""
    own = text_section(json.loads(reference.uncut_config)).get("sliding_window") or 0
    if own > reference.window and "sliding_attention" in (text_section(config).get("layer_types") or ()):
        return f"a window of {reference.window} gives the same log-probabilities as one of {own}"
    raise NotPromised("its config has a window that no layer uses")


def all_holds_in_float32(_: Backend, reference: Reference) -> str:
    """Half precision needs a tolerance so wide that a scrambled picture may pass."""
    _require_tiny(reference, "it would load the whole model once more")
    params = {**reference.params, "dtype": "float32"}
    exact = _reloaded(replace(reference, params=params), reference.path)
    backend = start("transformers", exact)
    faults = [properties.cached_equals_uncached(backend, exact)]
    if params["batch_size"] > 1 and not why_not_padded(exact.model):
        faults.append(properties.alone_equals_padded(backend, exact))
    if params["num_beams"] > 1:
        faults.append(properties.beams_equal_plain_search(backend, exact))
    return next(filter(None, faults), "")


def every_tile_is_seen(_: Backend, reference: Reference) -> str:
    """A thumbnail shows the whole picture, so another picture would not tell that a tile is lost."""
    for height, width in ((335, 1005), (1005, 335)):
        own, other = (
            encoded(reference.loaded, [Prompt("one", (picture(seed, height, width),))]) for seed in (0, 1)
        )
        pixels = own.get("pixel_values", [])
        if not (torch.is_tensor(pixels) and pixels.ndim > 3 and pixels.shape[-4] > 1):
            raise NotPromised("it does not cut a picture into tiles")
        wanted = reference.logprobs(own, [])
        for tile in range(min(pixels.shape[-4], 4)):
            mixed = pixels.clone()
            mixed[..., tile, :, :, :] = other["pixel_values"][..., tile, :, :, :]
            found = reference.logprobs({**own, "pixel_values": mixed}, [])
            if not mixed.equal(pixels) and (found - wanted).nan_to_num().abs().max() < TOLERANCE / 1000:
                return f"tile {tile} of a picture of {width}×{height} makes no difference"
    return ""


def has_text_half(reference: Reference) -> bool:
    model_type = reference.model.config.model_type
    return reference.loaded.processor is not None and model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES


def _reloaded(reference: Reference, folder: str) -> Reference:
    """The same, with the model in that folder."""
    loaded = load(folder, getattr(torch, reference.params["dtype"]), reference.params["remote_code"])
    loaded.model.to(reference.model.device)
    return replace(reference, loaded=loaded)


def _missing(loaded: Loaded) -> str:
    return f"{len(loaded.missing)} weights are missing, such as {loaded.missing[0]}" if loaded.missing else ""


def _require_tiny(reference: Reference, why: str) -> None:
    if reference.params["scale"] != "tiny":
        raise NotPromised(why)
