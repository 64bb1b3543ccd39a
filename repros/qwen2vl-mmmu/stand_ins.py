"""What replaces the checkpoints and MMMU at tiny scale."""

from pathlib import Path
from typing import Any

import datasets
import lm_eval.evaluator
import lm_eval.tasks
import torch
import vllm
from huggingface_hub import hf_hub_download
from safetensors.torch import load, save_file
from transformers import AutoTokenizer

import repro_probe as probe
from tiny.images import picture

# The config's `shrink` puts small checkpoints under these names.
QWEN2_VL, LLAVA = "Qwen/Qwen2-VL-7B-Instruct", "llava-hf/llava-1.5-7b-hf"

# As in MMMU, images come anywhere, side by side, out of order, twice, and among the options.
_QUESTIONS = [
    ("<image 1> Which school is this?", ["Dada", "Ukiyo-e"]),
    ("Who painted <image 1>, and when?", []),
    ("Is <image 2> older than <image 1>?", ["Yes", "No"]),
    ("<image 1><image 3> What do they share?", ["Hue", "Line"]),
    ("Which is a fresco?", ["<image 3>", "<image 2>"]),
    ("Lay <image 3> over <image 1>. What of <image 3> is left?", []),
]
# The first two are the same size, so only their pixels tell them apart.
_IMAGE_SIZES = [(84, 112), (84, 112), (150, 60)]


def install() -> None:
    # Else a GPU rounds the patch embedding of a float32 model to ten bits.
    torch.backends.cudnn.allow_tf32 = False
    _respell_image_token(QWEN2_VL)
    _adjust_weights(QWEN2_VL)
    _adjust_weights(LLAVA)
    _shorten_start_up()
    _write_mmmu()


def _respell_image_token(model: str) -> None:
    """Built by transformers 4.46, Qwen2-VL takes `<image>` for its image token, which would hide the bug."""
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.json"):
        file = _folder(model) / name
        if file.exists() and "<image>" in (text := file.read_text()):
            file.write_text(text.replace("<|image_pad|>", "<|unused|>").replace("<image>", "<|image_pad|>"))


def _adjust_weights(model: str) -> None:
    file = _folder(model) / "model.safetensors"
    weights = load(file.read_bytes())
    printable = AutoTokenizer.from_pretrained(model).encode(bytes(range(32, 127)).decode())
    for name, weight in weights.items():
        # Else it would say image tokens, and stray bytes that make different answers decode alike.
        if name.endswith("lm_head.weight"):
            weight[[token for token in range(len(weight)) if token not in printable]] = 0
        # Else two images in the wrong order would move the answer by less than half precision does.
        if name.endswith("q_proj.weight"):
            weight *= 4
    save_file(weights, file, {"format": "pt"})


def _folder(model: str) -> Path:
    """The run's own copy."""
    return Path(hf_hub_download(model, "config.json")).parent


def _write_mmmu() -> None:
    """`datasets` prefers a local folder to the hub's data set of that name, so the stock task finds this."""
    rows = []
    for number, (question, options) in enumerate(_QUESTIONS):
        row: dict[str, Any] = {
            "id": f"validation_Art_{number + 1}",
            "question": question,
            "options": repr(options),
            "question_type": "multiple-choice" if options else "open",
            "answer": "A",
        }
        for index, size in enumerate(_IMAGE_SIZES, 1):
            row[f"image_{index}"] = picture(*size, seed=probe.seed + 10 * number + index, cell=14)
        rows.append(row)
    folder = Path("MMMU/MMMU")
    folder.mkdir(parents=True)
    datasets.Dataset.from_list(rows).to_parquet(folder / "art.parquet")
    subject = "{config_name: Art, data_files: [{split: validation, path: art.parquet}]}"
    (folder / "README.md").write_text(f"---\nconfigs: [{subject}]\n---\n")


def _shorten_start_up() -> None:
    """Skip slow work that has no bearing on a request."""
    from vllm.model_executor.models import llama, llava
    from vllm.model_executor.models.qwen2_vl import Qwen2VLForConditionalGeneration

    # vLLM starts another Python to inspect each model class that it has not been handed.
    for each in (
        Qwen2VLForConditionalGeneration,
        llava.LlavaForConditionalGeneration,
        llama.LlamaForCausalLM,
    ):
        vllm.ModelRegistry.register_model(each.__name__, each)
    # torch's TCP store listens on every interface. One process can do with a file, as in the newest vLLM.
    if vllm.__version__.startswith("0.6."):
        from vllm.executor import cpu_executor, gpu_executor

        for executor in (cpu_executor, gpu_executor):
            executor.get_distributed_init_method = lambda *_: Path("store").resolve().as_uri()
    tasks, mmmu = lm_eval.tasks.TaskManager, str(Path(lm_eval.tasks.__file__).with_name("mmmu"))
    index = tasks.__init__
    tasks.__init__ = lambda manager, **_: index(manager, include_path=mmmu, include_defaults=False)
    lm_eval.evaluator.add_env_info = lambda _: None
