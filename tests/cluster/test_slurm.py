"""A real Slurm of one node, on loopback. It needs Debian's slurmctld, slurmd and slurm-client on the PATH."""

import getpass
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from support import toy
from support.lab import wait_for

pytestmark = [
    pytest.mark.catalog,
    pytest.mark.fixes,
    pytest.mark.skipif(not all(map(shutil.which, ("sbatch", "slurmctld", "slurmd"))), reason="needs Slurm"),
]

SLURM = ("launcher=slurm", "launcher.interface=lo", "launcher.cores=1", "launcher.memory=1GB")
CONFIG = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
SlurmdUser={user}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
KillWait=5
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:2
PartitionName=main Nodes={host} Default=YES MaxTime=180 State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(processes):
    sockets = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def ask(lab, *command):
    return subprocess.run(command, env=lab.variables, capture_output=True, text=True).stdout.split()


@pytest.fixture
def slurm(lab):
    host, folder = socket.gethostname(), lab.root / "slurm"
    if socket.gethostbyname(host) != "127.0.0.1":
        pytest.skip("Slurm listens on the address of the host's name, which is not loopback here")
    ports, short = (free_port(), free_port()), host.partition(".")[0]
    config = CONFIG.format(host=short, ports=ports, user=getpass.getuser(), folder=folder)
    lab.variables["SLURM_CONF"] = str(lab.write("slurm/slurm.conf", config))
    # Slurm numbers the GPUs of a job only if each has a device file.
    for index in range(2):
        (folder / f"gpu{index}").symlink_to(("/dev/null", "/dev/zero")[index])
    lab.write("slurm/gres.conf", f"Name=gpu File={folder}/gpu[0-1]\n")
    with (folder / "log").open("w") as log:
        daemons = [
            psutil.Popen([name, "-D"], env=lab.variables, cwd=folder, stdout=log, stderr=log)
            for name in ("slurmctld", "slurmd")
        ]
    try:
        wait_for(lambda: all(listening([each]) for each in daemons))
        assert listening(daemons) == {"127.0.0.1"}
        wait_for(lambda: ask(lab, "sinfo", "--noheader", "--format=%T") == ["idle"])
        yield
    finally:
        for job in jobs(lab):
            ask(lab, "scancel", job)
        with suppress(AssertionError):
            wait_for(lambda: not jobs(lab))
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


def jobs(lab):
    return ask(lab, "squeue", "--noheader", "--format=%i")


def test_a_sweep_runs_in_slurms_jobs_and_ends_them(lab, slurm):
    lab.bug("print('from a worker')" + toy.SCRIPT)
    result = lab.repro("run", "toy", "seed=0,1,2", "--json", *SLURM, "launcher.gpus=0", "launcher.jobs=2")
    cells = result.json["comparisons"]
    assert (result.status, [cell["sides"][1]["verdict"] for cell in cells]) == (0, ["fixed"] * 3)
    assert b"from a worker" in lab.log(cells[0]["sides"][0])
    wait_for(lambda: not jobs(lab))


def test_a_job_runs_on_the_gpu_that_slurm_gave_it(lab, slurm):
    lab.simulate_gpus(2)
    lab.bug()
    ask(lab, "sbatch", "--gres=gpu:1", "--mem=10", "--output=/dev/null", "--wrap=sleep 100")
    wait_for(lambda: ask(lab, "squeue", "--noheader", "--format=%T") == ["RUNNING"])
    result = lab.run(*SLURM, DASK_DISTRIBUTED__DIAGNOSTICS__NVML="False")  # Dask asks more than is simulated
    assert result.verdicts == {"after": "fixed"}
    assert [gpu["index"] for gpu in result.comparison["gpus"]] == [1]


@pytest.mark.parametrize(
    ("word", "said"),
    [("launcher.queue=none", "partition"), ("launcher.gpus=4", "node configuration")],
)
def test_a_job_that_cannot_run_is_refused_at_once(lab, slurm, word, said):
    lab.bug()
    result = lab.run(*SLURM, word)
    assert (result.status, said in result.err, jobs(lab)) == (3, True, [])


def test_an_interrupt_cancels_the_job(lab, slurm):
    lab.plain_bug(f"import os, time\nos.symlink(str(os.getpid()), '{lab.root}/began'); time.sleep(100)")
    process = lab.start("run", "toy", *SLURM, "launcher.gpus=0")
    wait_for((lab.root / "began").is_symlink, seconds=60)
    script = psutil.Process(int((lab.root / "began").readlink().name))
    assert listening([psutil.Process(process.pid), *script.parents()[:5]]) == {"127.0.0.1"}
    process.send_signal(signal.SIGINT)
    assert lab.finish(process).status == 130
    wait_for(lambda: not jobs(lab) and not script.is_running())


def test_a_job_that_ends_without_a_worker_is_an_error_that_names_its_log(lab, slurm):
    lab.bug()
    broken = {"DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE": "['echo no such module >&2', 'exit 1']"}
    result = lab.run(*SLURM, "launcher.gpus=0", "launcher.wait=10", **broken)
    assert result.status == 3
    assert "see slurm-*.out" in result.sides["before"]["error"]["message"]
    assert "no such module" in next(lab.root.glob("slurm-*.out")).read_text()
