"""What runs on a Dask worker. Dask counts GPUs, and the node's own leases pick them."""

import copy
import shutil
import tempfile
import threading
from pathlib import Path

from harness.cluster.parcel import Parcel
from harness.comparison import Workbench, compare
from harness.results.folder import ResultsFolder

_benches: dict[str, Workbench] = {}
_benches_lock = threading.Lock()


def compare_here(invocation: str, parcel: Parcel) -> dict[Path, bytes]:
    """Run one comparison, and return its results folder's files."""
    results = Path(tempfile.mkdtemp(prefix="mlrepro-"))
    try:
        folder = ResultsFolder(results)
        with _benches_lock:
            if invocation not in _benches:
                _benches[invocation] = Workbench(folder)
            bench = copy.copy(_benches[invocation])
        bench.folder = folder
        compare(parcel.unpack(bench.cache), bench)
        return {
            path.relative_to(folder.path): path.read_bytes()
            for path in folder.path.rglob("*")
            if path.is_file()
        }
    finally:
        shutil.rmtree(results, ignore_errors=True)


def finish(invocation: str) -> None:
    if bench := _benches.pop(invocation, None):
        bench.close()
