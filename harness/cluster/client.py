"""Submitting comparisons, and bringing their records and logs home."""

import logging
import shutil
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from distributed import Client
from distributed.comm.addressing import get_address_host_port

from harness import progress
from harness.cluster import worker
from harness.cluster.bundle import Bundle
from harness.comparison import not_run
from harness.errors import InputError, SetupError
from harness.execution.placement import gpus_needed
from harness.model import Comparison, Scenario
from harness.scenario.launcher import Dask, Slurm
from harness.session import Session
from harness.text import counted, decode

_MAX_IN_FLIGHT = 256
# Even without a dashboard, a worker serves a page on every interface.
_STATUS_PAGE = ("--dashboard-address", "127.0.0.1:0")


def slurm_cluster(launcher: Slurm) -> Any:
    """One worker for each job, with as many threads as it can run comparisons."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    from dask_jobqueue import SLURMCluster

    signal.signal(signal.SIGINT, on_interrupt)  # that import makes Ctrl-C exit with 0
    return SLURMCluster(
        job_name="mlrepro",
        cores=launcher.gpus or launcher.cores,
        processes=1,
        job_cpu=launcher.cores,
        memory=launcher.memory,
        walltime=launcher.walltime,
        queue=launcher.queue,
        account=launcher.account,
        interface=launcher.interface,
        job_extra_directives=[f"--gres=gpu:{launcher.gpus}"] if launcher.gpus else [],
        worker_extra_args=["--resources", f"GPU={launcher.gpus}", "--no-dashboard", *_STATUS_PAGE],
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def _require_accepted(job_script: str) -> None:
    """dask-jobqueue submits in the background, and would leave us waiting for a job that was refused."""
    trial = subprocess.run(["sbatch", "--test-only"], input=job_script.encode(), capture_output=True)
    if trial.returncode:
        raise SetupError(f"Slurm refuses the job: {' '.join(decode(trial.stderr).split())}")


def compare_on_cluster(
    scenarios: Iterable[Scenario], session: Session, launcher: Dask | Slurm
) -> Iterator[Comparison]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    if isinstance(launcher, Dask):
        try:
            get_address_host_port(str(launcher.address))
        except ValueError as error:
            raise InputError(f"launcher.address: expected tcp://HOST:PORT ({error})") from error
    with ExitStack() as stack:
        try:
            if isinstance(launcher, Slurm):
                if shutil.which("sbatch") is None:
                    raise SetupError("launcher=slurm needs Slurm's sbatch on the PATH")
                cluster = stack.enter_context(slurm_cluster(launcher))
                _require_accepted(cluster.job_script())
                cluster.scale(jobs=launcher.jobs)
            client = stack.enter_context(
                Client(cluster if isinstance(launcher, Slurm) else launcher.address, timeout=10)
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise SetupError(f"cannot reach the cluster: {error}") from error
        dispatch = _Dispatch(client, session, launcher)
        stack.callback(dispatch.finish)
        pending: deque[Callable[[], Comparison]] = deque()
        for scenario in scenarios:
            pending.append(dispatch.submit(scenario))
            if len(pending) >= _MAX_IN_FLIGHT:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


class _Dispatch:
    def __init__(self, client: Any, session: Session, launcher: Dask | Slurm) -> None:
        self._client, self._session, self._launcher = client, session, launcher
        self._invocation = session.folder.path.name
        self._uncollected: set[Any] = set()
        self._unfit_since: dict[int, float] = {}
        """By GPUs needed: since when no worker has fitted."""
        if isinstance(launcher, Slurm):
            self._largest = launcher.gpus
        else:
            with progress.step("waiting for a worker"), suppress(TimeoutError):
                client.wait_for_workers(1, timeout=launcher.wait)
            self._largest = max(self._worker_gpus(), default=0)

    def submit(self, scenario: Scenario) -> Callable[[], Comparison]:
        """Returns what waits for the comparison. Whatever goes wrong, it is recorded and not dropped."""
        gpus = gpus_needed(scenario.config, available=self._largest)
        # Dask would keep a task that no worker fits waiting for ever.
        if gpus > self._largest:
            reason = f"needs {counted(gpus, 'GPU')}, and the largest worker has {self._largest}"
            return partial(not_run, scenario, self._session, "skipped", reason)
        options = {"resources": {"GPU": gpus} if gpus else None, "pure": False}
        try:
            bundle = Bundle.of(scenario, self._session.folder.path.parent)
            future = self._client.submit(worker.compare_here, self._invocation, bundle, **options)
        except Exception as error:
            return partial(self._lost, scenario, error)
        self._uncollected.add(future)
        return partial(self._collect, scenario, gpus, future)

    def _collect(self, scenario: Scenario, gpus: int, future: Any) -> Comparison:
        try:
            with progress.step(f"running {scenario.bug} on the cluster"):
                files = self._result(future, gpus)
            self._uncollected.discard(future)
            return self._session.folder.adopt(files)
        except Exception as error:
            self._uncollected.discard(future)
            with suppress(Exception):
                future.cancel()
            return self._lost(scenario, error)

    def _lost(self, scenario: Scenario, error: Exception) -> Comparison:
        where = "; see slurm-*.out in this folder" if isinstance(self._launcher, Slurm) else ""
        reason = f"on the cluster: {str(error) or type(error).__name__}{where}"
        return not_run(scenario, self._session, "error", reason)

    def finish(self) -> None:
        """After an interrupt, comparisons that waited behind a slower one are still brought home."""
        for future in self._uncollected:
            with suppress(Exception):
                if future.done():
                    self._session.folder.adopt(future.result(timeout=10))
        with suppress(Exception):  # the cluster may be gone
            self._client.run(worker.finish, self._invocation, on_error="ignore")

    def _result(self, future: Any, gpus: int) -> Any:
        """Dask itself runs a lost worker's tasks again, as long as another worker fits them."""
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=0.5)
            if max(self._worker_gpus(), default=-1) >= gpus:
                self._unfit_since.pop(gpus, None)
            elif (
                time.monotonic() - self._unfit_since.setdefault(gpus, time.monotonic()) > self._launcher.wait
            ):
                raise SetupError(f"no worker that fits for {self._launcher.wait:g} s")

    def _worker_gpus(self) -> list[int]:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        return [int(each["resources"].get("GPU", 0)) for each in workers]
