"""The environment variables that a script gets. All others are withheld: they are hidden inputs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from harness.environment.build import Environment
from harness.execution.placement import Devices
from harness.model import Config

IMPORTABLE = Path(__file__).parent / "importable"

_INHERITED = ("LD_LIBRARY_PATH", "CUDA_HOME", "OMP_NUM_THREADS", "OPENBLAS_*", "USER", "LOGNAME")
_INHERITED_TO_DOWNLOAD = (
    *("HF_*", "MODELSCOPE_*", "NCCL_*"),
    *("*_PROXY", "*_proxy", "SSL_CERT_*", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
# Prepared data and code lie here. They are state, which one side could leave for the next.
_WITHHELD = ("HF_HOME", "HF_*_CACHE")
_STEERING = (
    *("VLLM_*", "SGLANG_*", "SGL_*", "VERL_*", "RAY_*", "TRITON_*", "FLASHINFER_*", "FLASH_ATTENTION_*"),
    *("CUDA_*", "CUBLAS_*", "CUDNN_*", "NCCL_*", "GLOO_*", "NVIDIA_TF32_OVERRIDE", "PYTORCH_*", "TORCH*"),
    *("TRANSFORMERS_*", "TOKENIZERS_*", "ACCELERATE_*", "DEEPSPEED_*", "SWIFT_*", "USE_HF"),
    *("NPROC_PER_NODE", "NNODES", "*_PIXELS"),  # ms-swift's
)
# Images set these to say what they hold.
_DESCRIBING = ("*_VERSION", "*_ARCH_LIST", "*_HOME", "*_PATH", "*_CACHE")
_FIXED = {
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    # NVML numbers GPUs in this order. Indices, because some vLLM releases cannot read UUIDs.
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    # Upstream telemetry stays off, and upstream servers stay on loopback.
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_MODE": "disabled",
    "VLLM_HOST_IP": "127.0.0.1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # An engine's new process title would overwrite the variable by which strays are found.
    "SPT_NOENV": "1",
}
_OFFLINE = {"REPRO_OFFLINE": "1", "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}


def variables(
    config: Config, environment: Environment, import_paths: Sequence[Path], devices: Devices
) -> dict[str, str]:
    """All but the scratch folder and the side's patches, which a preloader adds."""
    patterns = inherited_patterns(config)
    return {
        **{
            name: value
            for name, value in os.environ.items()
            if _matches(name, patterns) and not _matches(name, _WITHHELD)
        },
        **environment.variables,
        **({"OMP_NUM_THREADS": str(len(devices.cores))} if devices.cores else {}),
        **({"OMP_WAIT_POLICY": "PASSIVE"} if devices.is_crowded else {}),  # idle threads would spin
        **(_model_caches() if config.downloads else {}),
        **(_without_proxy() if config.uses_shell else {}),
        **portable_variables(config, devices),
        "REPRO_OBSERVER": str(IMPORTABLE),
        "PATH": _joined(environment.python.path.parent, os.environ.get("PATH")),
        "PYTHONPATH": _joined(
            *environment.overlays, IMPORTABLE, *import_paths, environment.variables.get("PYTHONPATH")
        ),
        "CUDA_VISIBLE_DEVICES": devices.cuda_visible_devices,
    }


def builders_variables(environment: Environment) -> dict[str, str]:
    """For building a checkpoint, which may fetch a config and a tokenizer. No patch applies."""
    return fetchers_variables(environment.overlays, environment.variables)


def fetchers_variables(overlays: Sequence[Path], of_python: Mapping[str, str]) -> dict[str, str]:
    patterns = (*_INHERITED, *_INHERITED_TO_DOWNLOAD, "PATH")
    given = {name: value for name, value in os.environ.items() if _matches(name, patterns)}
    paths = _joined(*overlays, IMPORTABLE, of_python.get("PYTHONPATH"))
    own = {"PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": ""}
    return {**given, **of_python, **_FIXED, **_model_caches(), **own}


def users_hub() -> str:
    return _model_caches()["HF_HUB_CACHE"]


def inherited_patterns(config: Config) -> tuple[str, ...]:
    return (*_INHERITED, *_INHERITED_TO_DOWNLOAD) if config.downloads else _INHERITED


def portable_variables(config: Config, devices: Devices) -> dict[str, str]:
    """Those that are the same on any machine."""
    return {
        **_FIXED,
        **({} if config.downloads else _OFFLINE),
        **({"USE_HF": "1"} if config.shrunk else {}),  # ms-swift would ask ModelScope
        **_engine(config, devices),
        **({"REPRO_SHELL": "1"} if config.uses_shell else {}),
        **config.variables,
    }


def withheld(names: Iterable[str], given: Mapping[str, str], code: str) -> list[str]:
    """Those of the user's variables that steer the stack, and that the job does not get."""
    steering = (name for name in names if _matches(name, _STEERING) and not _matches(name, _DESCRIBING))
    return sorted(name for name in steering if name not in given and f"{name}=" not in code)


def shared_folders(given: Mapping[str, str]) -> list[Path]:
    return [Path(given[name]) for name in _model_caches() if name in given and not name.endswith("_PATH")]


def _without_proxy() -> dict[str, str]:
    given: dict[str, str] = {}
    if any(name.lower().endswith("_proxy") for name in os.environ):  # a client must reach its own server
        others = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = ",".join(filter(None, ("localhost,127.0.0.1,0.0.0.0,::1", others)))
        given |= {"no_proxy": direct, "NO_PROXY": direct}
    return given


def _engine(config: Config, devices: Devices) -> dict[str, str]:
    """A variable, as the stand-in must be in place before a preloader imports the engine."""
    stands_in = config.backend and config.engine_on("cuda" if devices.gpus else "cpu")
    return {"REPRO_ENGINE": config.backend.name} if config.backend and stands_in else {}


def _model_caches() -> dict[str, str]:
    """A job has a home of its own, and shares only the user's downloaded models and their token."""

    def folder(variable: str, default: Path) -> Path:
        return Path(os.path.expandvars(os.environ.get(variable) or default)).expanduser().absolute()

    cache = folder("XDG_CACHE_HOME", Path("~/.cache"))
    hub_home = folder("HF_HOME", cache / "huggingface")
    hub = folder("HF_HUB_CACHE", folder("HUGGINGFACE_HUB_CACHE", hub_home / "hub"))
    defaults = {
        "HF_HUB_CACHE": hub,
        "HUGGINGFACE_HUB_CACHE": hub,
        "HF_XET_CACHE": hub_home / "xet",
        "HF_TOKEN_PATH": hub_home / "token",
        "MODELSCOPE_CACHE": Path("~/.cache/modelscope/hub"),
        "TORCH_HOME": cache / "torch",
    }
    return {variable: str(folder(variable, default)) for variable, default in defaults.items()}


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _joined(*paths: Path | str | None) -> str:
    return os.pathsep.join(str(path) for path in paths if path)
