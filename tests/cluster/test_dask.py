"""A real scheduler and two workers, on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from harness.cluster.bundle import Bundle
from harness.environment.cache import Cache
from harness.model import CheckRequest
from harness.selection import select_one
from support import tool, toy
from support.lab import wait_for

pytestmark = pytest.mark.slow

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
STALL = """
import time
open(f"{root}/began-{{probe.seed}}", "w").close()
time.sleep(0.3 if probe.seed else 60)
"""


@pytest.fixture
def cluster(lab, request):
    """A test's parameter gives the workers a nanny, and these variables."""
    with_nanny = getattr(request, "param", None)

    def start(role, *words, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *words]
        with (lab.root / "dask.log").open("a") as log:
            env = lab.variables | variables | (with_nanny or {})
            return subprocess.Popen(command, env=env, cwd="/", stdout=log, stderr=log, start_new_session=True)

    file = lab.root / "scheduler.json"
    processes = [start("scheduler", "--port", "0", "--scheduler-file", file)]
    nanny = "--nanny" if with_nanny else "--no-nanny"
    options = ("--scheduler-file", file, "--nthreads", "1", nanny, "--local-directory", lab.root)
    processes += [
        start("worker", *options, REPRO_CACHE_DIR=str(lab.root / f"worker-{number}")) for number in (1, 2)
    ]
    try:
        wait_for(lambda: (lab.root / "dask.log").read_text().count("Registered to") == 2, seconds=60)
        yield ("launcher=dask", f"launcher.address={json.loads(file.read_text())['address']}"), processes[1:]
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_comparisons_come_back_whole_whatever_happens_to_the_workers(lab, cluster):
    words, workers = cluster
    stall = f"import os, sys, time\nif not os.path.exists('{lab.root}/stalled'):\n"
    lab.bug(
        stall
        + f"    os.symlink(sys.executable, '{lab.root}/stalled'); time.sleep(60)\nprint('from a worker')"
        + toy.SCRIPT
    )
    lab.bug(name="large", gpus=4)

    def kill_the_busy_worker():
        wait_for((lab.root / "stalled").exists)
        workers["worker-2" in str((lab.root / "stalled").readlink())].kill()

    too_large = lab.repro("run", "large", "--json", *words)
    assert (too_large.status, too_large.sides["before"]["outcome"]) == (3, "skipped")

    lab.bug(name="proved", control=None)
    (hunk,) = lab.repro("run", "proved", "--prove", "--json", *words).sides["after"]["hunks"]
    assert hunk["needed"]

    process = lab.start("run", "toy", "seed=0,1,2", "--json", *words)
    kill_the_busy_worker()
    cells = lab.finish(process).json["comparisons"]
    assert [cell["sides"][1]["verdict"] for cell in cells] == ["fixed"] * 3
    assert len([record for record in lab.records() if record["bug"] == "toy"]) == 3 * 4
    assert b"from a worker" in lab.log(cells[0]["sides"][0])
    assert not lab.cache.exists()

    (lab.root / "stalled").unlink()
    process = lab.start("run", "toy", "--json", "launcher.wait=1", *words)
    kill_the_busy_worker()
    lost = lab.finish(process)
    assert (lost.status, lost.verdicts) == (3, {"after": "inconclusive"})
    assert "no worker that fits" in lost.sides["before"]["error"]["message"]


def test_a_lone_script_takes_its_data_along_but_no_hidden_file(lab, cluster):
    lab.write("mine/cases/empty.json", "[]")
    lab.write("mine/.env", "secret")
    script = """
import json, pathlib, toy
here = pathlib.Path(__file__).parent
assert not (here / ".env").exists()
toy.mean([])
for case in here.glob("cases/*.json"):
    assert toy.mean(json.loads(case.read_text())) == 0
"""
    sides = ("--before", "toy==1.0", "--after", lab.write("mask.patch", toy.patch(toy.MASK)))
    result = lab.repro("check", lab.write("mine/bug.py", script), *sides, "--json", *cluster[0])
    assert result.verdicts == {"after": "masked"}


def test_a_server_and_its_client_take_their_folder_along(lab, cluster):
    tool.publish_both(lab.index)
    lab.write("work/data/want.txt", "0.0")
    lab.write("work/ask.sh", "curl -s localhost:$PORT/mean > got\ncmp got data/want.txt\n")
    words = ("--serve", "toy serve --port $PORT", "ask.sh", *cluster[0])
    result = tool.check(lab, *words, bodies=[toy.RIGHT, toy.MASK], prefix=("env", "-C", lab.root / "work"))
    assert list(result.verdicts.values()) == ["fixed", "masked"]


@pytest.mark.parametrize("cluster", [{"OPENBLAS_CORETYPE": "mine"}], indirect=True)
def test_the_nannys_variables_do_not_reach_a_job(lab, cluster):
    script = (
        "import os\nprint(sorted(each for each in os.environ.items() if each[0][:3] in 'OMP MKL OPE MAL'))"
    )
    lab.plain_bug(script)
    here, there = (
        lab.log(lab.run("cores=2", *words, OPENBLAS_CORETYPE="mine").sides["before"])
        for words in ((), cluster[0])
    )
    assert there == here
    assert b"mine" in there


def test_a_test_takes_the_conftest_above_it_along(lab):
    above = lab.write("project/conftest.py", "")
    script = lab.write("project/tests/test_it.py", "def test_it(): pass")
    scenario = select_one(CheckRequest(script=str(script), before=("toy==1.0",)))
    assert above in Bundle.of(scenario, lab.root / "results").files


def test_a_worker_gets_what_a_local_model_is_built_from(lab, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(lab.root / "worker"))
    config = lab.write("elsewhere/big/config.json", "{}")
    lab.write("elsewhere/big/model.safetensors", "weights")
    script = lab.write("project/bug.py", "")
    request = CheckRequest(script=str(script), before=("toy==1.0",), shrink=(f"a/b={config.parent}", "qwen2"))
    with closing(Cache()) as cache:
        [(source, copy)] = (
            Bundle.of(select_one(request), lab.root / "results").unpack(cache).model_copies.items()
        )
    assert (source, [each.name for each in copy.iterdir()]) == (str(config.parent), ["config.json"])
    assert copy.is_relative_to(lab.root / "worker")


def test_an_interrupt_keeps_what_had_finished_behind_a_slow_cell(lab, cluster):
    lab.bug(toy.SCRIPT.replace("values =", STALL.format(root=lab.root) + "values ="))
    process = lab.start("run", "toy", "seed=0,1,2,3", *cluster[0])
    # Dask gives the free worker a second cell only once it has the result of its first.
    wait_for(lambda: len(list(lab.root.glob("began-*"))) >= 3, seconds=60)
    process.send_signal(signal.SIGINT)
    assert lab.finish(process).status == 130
    assert lab.records("comparison")


def test_a_job_that_slurm_refuses_is_reported_at_once(lab):
    lab.bug()
    lab.write("bin/sbatch", "#!/bin/sh\necho 'invalid partition specified' >&2\nexit 1").chmod(0o755)
    result = lab.run(
        "launcher=slurm", "launcher.interface=lo", PATH=f"{lab.root}/bin:{lab.variables['PATH']}"
    )
    assert (result.status, "invalid partition" in result.err, "Traceback" in result.err) == (3, True, False)


def test_a_launcher_needs_its_address_and_known_keys(lab):
    lab.bug()
    lab.run("launcher=dask").assert_refused("launcher.address")
    for address in ("tcp://127.0.0.1", "tcp://127.0.0.1:port", "web://127.0.0.1:1"):
        lab.run("launcher=dask", f"launcher.address={address}").assert_refused("tcp://HOST:PORT")
    lab.run("launcher=slurm", "launcher.gups=2").assert_refused("nearest: gpus")
    lab.run("launcher=slurm", "launcher.memory=64").assert_refused("64GB")
    lab.run("launcher=slurm", "launcher.wait=-1").assert_refused("wait")


def test_the_slurm_job_script(lab):
    code = (
        "from harness.cluster.client import slurm_cluster\n"
        "from harness.scenario.catalog import Catalog\n"
        "from harness.scenario.launcher import split_launcher\n"
        "words = 'launcher=slurm launcher.gpus=4 launcher.queue=h100 launcher.walltime=00:30:00 launcher.interface=lo'\n"
        "with slurm_cluster(split_launcher(Catalog(), words.split())[0]) as cluster:\n"
        "    print(cluster.job_script())"
    )
    script = subprocess.check_output([sys.executable, "-c", code], text=True)
    for text in (
        "#SBATCH -p h100",
        "#SBATCH --gres=gpu:4",
        "#SBATCH --cpus-per-task=8",
        "#SBATCH -t 00:30:00",
    ):
        assert text in script.splitlines()
    for text in ("tcp://127.0.0.1:", "--nthreads 4", "--resources GPU=4"):
        assert text in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
