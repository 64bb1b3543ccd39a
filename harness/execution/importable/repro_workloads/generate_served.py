"""Load an OpenAI-compatible server, check its answers as far as a client can, and time them."""

import repro_probe as probe
from repro_workloads.serving.measuring import measure_server

_KEYS = ("concurrency", "prompt_tokens", "new_tokens", "requests", "model", "route", "reference")

measure_server(**{key: probe.params[key] for key in _KEYS})
