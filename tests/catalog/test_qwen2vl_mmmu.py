"""qwen2vl-mmmu on the newest releases, and its full-scale command, which needs two GPUs to run."""

import json
import subprocess
import sys

import pytest

from harness.scenario.catalog import BUILTIN

pytestmark = pytest.mark.catalog

BUG = "qwen2vl-mmmu"

# lm-eval hands any model argument that it does not know to vLLM.
PARSE = """
import inspect, json, sys
import command
from lm_eval.__main__ import parse_eval_args, setup_parser
from lm_eval.api.registry import get_model
import lm_eval.models
from lm_eval.utils import simple_parse_args_string
from vllm import EngineArgs

shown = json.load(sys.stdin)
sys.argv[1:] = command.arguments(shown["params"], shown["gpus"])
args = parse_eval_args(setup_parser())
given = simple_parse_args_string(args.model_args)
takers = [*get_model(args.model).__mro__, EngineArgs]
known = {name for each in takers for name in inspect.signature(each.__init__).parameters}
print(json.dumps({**vars(args), "model_args": given, "unknown": sorted(given.keys() - known)}))
"""


def repro(*words):
    command = [sys.executable, "-m", "harness", *words, "--json"]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def test_lm_eval_parses_the_full_scale_command_as_the_reports():
    before, *_ = json.loads(repro("env", "build", BUG))["environments"]
    done = subprocess.run(
        [before["python"], "-c", PARSE],
        input=repro("show", BUG, "scale=full", "model.path=/models/tuned"),
        env={"PYTHONPATH": str(BUILTIN / "repros" / BUG), "HF_HUB_OFFLINE": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    parsed = json.loads(done.stdout.splitlines()[-1])
    assert (parsed["model"], parsed["tasks"], parsed["unknown"]) == ("vllm-vlm", "mmmu_val", [])
    assert not parsed["apply_chat_template"]
    assert parsed["gen_kwargs"] is None
    assert parsed["model_args"] == {
        "pretrained": "/models/tuned",
        "tensor_parallel_size": 2,
        "dtype": "float16",
        "gpu_memory_utilization": 0.8,
        "max_images": 2,
        "max_model_len": 8192,
    }


@pytest.mark.fixes
def test_the_newest_releases_get_a_verdict_and_pass_the_control(tmp_path):
    result = repro("run", BUG, "--side", "latest", "timing_seconds=0", "--results", tmp_path)
    (comparison,) = json.loads(result)["comparisons"]
    _, latest = comparison["sides"]
    assert latest["verdict"] in ("not-fixed", "fixed"), latest
    assert latest["control"]["outcome"] == "pass", latest
    assert latest["control"]["throughput"]
