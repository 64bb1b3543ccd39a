"""A real scheduler and two workers, on loopback."""

import json
import subprocess
import sys

import pytest

from support import toy
from support.lab import wait_for

pytestmark = pytest.mark.slow

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(lab):
    def start(role, *words, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *words]
        with (lab.root / "dask.log").open("a") as log:
            return subprocess.Popen(command, env=lab.variables | variables, cwd="/", stdout=log, stderr=log)

    file = lab.root / "scheduler.json"
    processes = [start("scheduler", "--port", "0", "--scheduler-file", file)]
    options = ("--scheduler-file", file, "--nthreads", "1", "--no-nanny", "--local-directory", lab.root)
    processes += [
        start("worker", *options, REPRO_CACHE_DIR=str(lab.root / f"worker-{number}")) for number in (1, 2)
    ]
    try:
        wait_for(lambda: (lab.root / "dask.log").read_text().count("Registered to") == 2, seconds=60)
        yield ("launcher=dask", f"launcher.address={json.loads(file.read_text())['address']}"), processes[1:]
    finally:
        for process in processes:
            process.kill()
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


def test_a_launcher_needs_its_address_and_known_keys(lab):
    lab.bug()
    lab.run("launcher=dask").assert_refused("launcher.address")
    lab.run("launcher=slurm", "launcher.gups=2").assert_refused("nearest: gpus")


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
