"""What runs on a Dask worker. Dask counts GPUs, and the node's own leases pick them."""

import os
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import dask
from distributed import get_worker

from harness.cluster.bundle import Bundle
from harness.proving import compare_and_prove
from harness.results.folder import ResultsFolder
from harness.session import Session

_sessions: dict[str, Session] = {}
_sessions_lock = threading.Lock()


def compare_here(invocation: str, bundle: Bundle) -> dict[Path, bytes]:
    """Run one comparison, and return its results folder's files."""
    with tempfile.TemporaryDirectory(prefix="mlrepro-", ignore_cleanup_errors=True) as results:
        with _sessions_lock:
            if invocation not in _sessions:
                _withhold_the_nannys_variables()
                _sessions[invocation] = Session.open(Path(results))
            session = replace(_sessions[invocation], folder=ResultsFolder(Path(results)))
        compare_and_prove(bundle.unpack(session.cache), session)
        folder = session.folder.path
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def finish(invocation: str) -> None:
    if session := _sessions.pop(invocation, None):
        session.close()


def _withhold_the_nannys_variables() -> None:
    """They are meant for the worker's own libraries. In a job they would cut its threads to one."""
    if not get_worker().nanny:
        return
    for key in ("pre-spawn-environ", "environ"):
        for name, value in dask.config.get(f"distributed.nanny.{key}").items():
            # With another value it is the user's own, which the nanny leaves as it is.
            if os.environ.get(name) == str(value):
                del os.environ[name]
                os.putenv(name, str(value))  # those libraries read it from here, and jobs do not
