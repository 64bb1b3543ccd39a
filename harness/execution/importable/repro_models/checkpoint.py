"""From a source to a checkpoint on disk."""

from __future__ import annotations

import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch._dynamo  # transformers imports it late, which fails on the meta device
import transformers

from repro_models import BadInput, Section, configuring, one_line
from repro_models.companions import write_companions
from repro_models.depth import depth_of
from repro_models.kinds import instance, kind_and_class
from repro_models.saving import save
from repro_models.sections import text_section
from repro_models.source import Source
from repro_models.weights import redraw, seeded_construction
from repro_models.widths import width_of

# A tiny model larger than this has a size that no rule knows, and could fill the memory.
_MOST_TINY_PARAMETERS = 500_000_000


@dataclass(frozen=True)
class Built:
    model_type: str
    architecture: str
    kind: str
    parameters: int
    parameters_beside_embeddings: int
    detail: str


def build(
    source: Source,
    out: Path,
    scale: str = "tiny",
    seed: int = 0,
    layers: int | None = None,
    max_bytes: int | None = None,
) -> Built:
    """Write the checkpoint into the empty folder `out`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _build(source, out, scale, seed, layers, max_bytes)
    except BadInput:
        raise
    except Exception as error:  # each architecture refuses a config in its own way
        release = f"transformers {transformers.__version__}"
        raise BadInput(
            f"{source.name}: {release} cannot build it at scale {scale}: {one_line(error)}"
        ) from error


def _build(
    source: Source, out: Path, scale: str, seed: int, layers: int | None, max_bytes: int | None
) -> Built:
    original = configuring.original(source)
    kind, model_class = kind_and_class(original)
    values = configuring.resized(source, original, scale, layers)
    dtype = _dtype(values)

    def new_model() -> Any:
        config = configuring.as_config(original, values)
        config.name_or_path = original.name_or_path  # where its remote code is
        model = instance(model_class, config, dtype, source.remote_code)
        model.config.name_or_path = ""  # or the path would be saved
        return model

    with torch.device("meta"):
        _check_size(source, new_model(), scale, max_bytes)
    write_companions(source, values, kind, out)
    with seeded_construction(seed):
        model = new_model()
    redraw(model, seed)
    save(model, out)
    if source.folder and (source.folder / "generation_config.json").exists():
        shutil.copyfile(source.folder / "generation_config.json", out / "generation_config.json")

    parameters = _count(model)
    detail = f"{scale} {type(model).__name__} with {_amount(parameters)} random parameters"
    if depth_of(values) and width_of(values):
        detail += f", depth {depth_of(values)}, width {width_of(values)}"
    if not source.has_tokenizer and (out / "tokenizer.json").exists():
        detail += ", a byte-level tokenizer"
    if getattr(original, "quantization_config", None):
        detail += ", not quantised"
    return Built(source.model_type, type(model).__name__, kind, parameters, _beside_embeddings(model), detail)


def _dtype(values: Section) -> Any:
    names = [each.get(key) for each in (values, text_section(values)) for key in ("dtype", "torch_dtype")]
    return getattr(torch, next(filter(None, names), "float32"))


def _check_size(source: Source, model: Any, scale: str, max_bytes: int | None) -> None:
    model.tie_weights()
    size = sum(weight.numel() * weight.element_size() for weight in model.parameters())
    if max_bytes is not None and size > max_bytes:
        advice = ": give fewer layers, or use scale tiny" if scale == "dummy" else ""
        raise BadInput(
            f"{source.name} is too large at scale {scale}, with {_gigabytes(size)} of weights "
            f"where {_gigabytes(max_bytes)} fit{advice}"
        )
    if scale == "tiny" and _beside_embeddings(model) > _MOST_TINY_PARAMETERS:
        raise BadInput(f"{source.name} does not shrink: {_amount(_count(model))} parameters are left")


def _count(model: Any) -> int:
    return sum(weight.numel() for weight in model.parameters())


def _beside_embeddings(model: Any) -> int:
    try:
        ends = [model.get_input_embeddings(), model.get_output_embeddings()]
    except (NotImplementedError, AttributeError):
        ends = []
    embeddings = {weight for end in ends if isinstance(end, torch.nn.Module) for weight in end.parameters()}
    return _count(model) - sum(weight.numel() for weight in embeddings)


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e11 else f"{size / 1e9:.3g} GB"


def _amount(count: int) -> str:
    return f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.1f}M"
