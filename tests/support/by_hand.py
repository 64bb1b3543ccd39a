"""A job for the probe to join, where a test runs a bug's code without the harness."""

import json

from harness.execution.variables import IMPORTABLE


def job_variables(scratch, params, *import_paths):
    (scratch / "processes").mkdir()
    job = {
        "params": params,
        "seed": 0,
        "device": "cpu",
        "gpus": 0,
        "python": None,
        "shrunk": {},
        "events": str(scratch / "events"),
    }
    (scratch / "job").write_text(json.dumps(job))
    return {"REPRO_JOB": str(scratch / "job"), "PYTHONPATH": ":".join(map(str, (*import_paths, IMPORTABLE)))}
