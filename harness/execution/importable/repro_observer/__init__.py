"""Makes a Python process report for itself: its rank, its exceptions, how far it got and how it ended.

It runs in every process of a job (Python 3.9+, standard library only), so it imports little, and the rest
only when it is needed. It states facts, and `harness.verdict` judges them.
"""

import os
import sys

from repro_observer import events, hooks, imports, logged, running


def start(job_file: str) -> None:
    """As the interpreter starts. A preloader starts before there is a job, and joins one in each fork."""
    if events.job_file or not job_file:
        return
    events.job_file = job_file
    if sys.argv[0] in ("-c", "-", "") and os.path.exists(job_file):
        from repro_observer import inline

        inline.take_over()
    imports.install()
    hooks.install()
    if os.path.exists(job_file):
        join()
    uses_shell = events.job.get("uses_shell") or os.environ.get("REPRO_SHELL") == "1"
    logged.install(in_server=uses_shell)
    if uses_shell:
        from repro_observer import serving

        serving.install()
    if "debugging" in events.job:
        from repro_observer import debugging

        debugging.install()
    else:
        running.take_over_main(sys.argv[0] if events.job else "")
    if events.job.get("offline") or os.environ.get("REPRO_OFFLINE") == "1":
        from repro_observer import offline

        offline.enforce()
    if engine := events.job.get("engine") or os.environ.get("REPRO_ENGINE"):
        __import__(f"repro_engines.{engine}", fromlist=["_"]).install()


def join() -> None:
    events.read_job()
    imports.use_sides_packages()
    hooks.begin_process()
    if events.job["shrunk"]:
        from repro_observer import models

        models.stand_in()
    if events.job.get("trace"):
        # The run is not judged, so it may be seeded where the script itself leaves things to chance.
        seed = (events.job["seed"] + hooks.rank()) % 2**32
        for name in ("random", "numpy.random"):
            imports.after(name, lambda random: random.seed(seed))
        imports.after("torch", lambda torch: torch.manual_seed(seed))
        imports.after("torch", _trace)


def _trace(_torch: object) -> None:
    from repro_observer import tracing

    tracing.install()
