from contextlib import closing
from multiprocessing import forkserver
from pathlib import Path

import pytest
from hypothesis import settings

from support import toy
from support.index import Index
from support.lab import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def fork_server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))
        forkserver.ensure_running()


@pytest.fixture
def index():
    with closing(Index()) as served:
        toy.publish(served)
        yield served


@pytest.fixture(scope="session")
def toy_lock(tmp_path_factory):
    with closing(Index()) as served:
        toy.publish(served)
        lab = Lab(tmp_path_factory.mktemp("lock"), served)
        folder = lab.bug()
        locked = lab.repro("env", "lock", "toy")
        assert locked.status == 0, locked.err
        return (folder / "locks" / "before.txt").read_text()


@pytest.fixture
def lab(tmp_path, index, toy_lock):
    with closing(Lab(tmp_path, index, toy_lock)) as made:
        yield made
