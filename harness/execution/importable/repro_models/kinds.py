"""Which class a config is built as, and which Auto class loads it."""

from __future__ import annotations

from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from repro_models import Section
from repro_models.sections import sections

# A model type that is in several is built as the first, which is the whole model.
_AUTO_CLASSES = (
    ("vision-language", "AutoModelForImageTextToText", "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES"),
    ("vision-language", "AutoModelForVision2Seq", "MODEL_FOR_VISION_2_SEQ_MAPPING_NAMES"),
    ("seq2seq", "AutoModelForSeq2SeqLM", "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES"),
    ("text", "AutoModelForCausalLM", "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES"),
)


def generating_types() -> dict[str, str]:
    """The kind of each model type that this transformers can generate text with."""
    kinds: dict[str, str] = {}
    for kind, _, table in _AUTO_CLASSES:
        for model_type in getattr(modeling_auto, table, {}):
            kinds.setdefault(model_type, kind)
    return kinds


def kind_and_class(config: Any) -> tuple[str, Any]:
    """An Auto class where one gives the architecture that the config names, and else that very class."""
    named = (config.architectures or [""])[0]
    known = hasattr(transformers, named)
    remote = (
        getattr(config, "auto_map", {}) if type(config).__module__.startswith("transformers_modules") else {}
    )
    for kind, auto, table in _AUTO_CLASSES:
        # In 4.57.1, an instance of Qwen2-VL's config gives the model type of its text part.
        architecture = getattr(modeling_auto, table, {}).get(type(config).model_type)
        if auto in remote or (architecture and not remote and (architecture == named or not known)):
            blind = kind == "vision-language" and not _sees(config.to_dict())
            return "text" if blind else kind, getattr(transformers, auto)
    return "other", getattr(transformers, named) if known and not remote else transformers.AutoModel


def _sees(config: Section) -> bool:
    """The image-text table also lists a few models that take no image."""
    keys = [key for section in sections(config) for key in section]
    return any(word in key for key in keys for word in ("vision", "image", "patch", "vq_"))


def instance(model_class: Any, config: Any, dtype: Any, remote_code: bool) -> Any:
    # Every release takes `torch_dtype`; `dtype` came with 4.56.
    if hasattr(model_class, "from_config"):
        return model_class.from_config(config, torch_dtype=dtype, trust_remote_code=remote_code)
    return model_class._from_config(config, torch_dtype=dtype)
