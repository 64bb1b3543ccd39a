"""Scripts that misbehave, and a harness that is stopped."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from support import toy
from support.lab import alive, wait_for

LEAVE_CHILDREN = """
import os, signal, subprocess, sys, time
stubborn = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)"
child = subprocess.Popen([sys.executable, "-c", stubborn], start_new_session=True)
daemon = subprocess.getoutput("setsid sleep 120 >/dev/null 2>&1 & echo $!")
with open("{pids}.new", "w") as file:
    print(os.getpid(), os.getppid(), child.pid, daemon, file=file)
os.rename("{pids}.new", "{pids}")
"""


def pids_in(path):
    wait_for(path.exists)
    return [int(word) for word in path.read_text().split()]


@pytest.mark.parametrize(
    ("script", "outcome", "error"),
    [
        ("print('fine')", "pass", None),
        ("import ctypes; ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("import os; os.kill(os.getpid(), 9)", "crash", "SIGKILL"),
        ("import os; os.killpg(0, 9)", "crash", "SIGKILL"),
        ("raise SystemExit(7)", "crash", "Exit"),
        ("import os; os.write(1, bytes(range(256)) * 9); raise ValueError('\\udcff')", "crash", "ValueError"),
        ("bytearray(1 << 60)", "oom", "MemoryError"),
        ("input()", "crash", "EOFError"),
        ("import repro_probe; repro_probe.skip('no such kernel here')", "skipped", "Skipped"),
        ("import nothing_of_the_kind", "error", "ModuleNotFoundError"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "error", "SetupError"),
    ],
)
def test_outcome_of(lab, script, outcome, error):
    lab.plain_bug(script)
    before = lab.run().sides["before"]
    assert (before["outcome"], before["error"] and before["error"]["type"]) == (outcome, error)


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("", "pass"),
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(120)", "timeout"),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(0)); time.sleep(120)", "timeout"),
        ("os.kill(os.getppid(), 9); time.sleep(120)", "error"),
    ],
)
@pytest.mark.slow
def test_no_process_is_left(lab, ending, outcome):
    lab.plain_bug(LEAVE_CHILDREN.format(pids=lab.root / "pids") + ending, timeout=3)
    assert lab.run().sides["before"]["outcome"] == outcome
    wait_for(lambda: not any(map(alive, pids_in(lab.root / "pids"))), seconds=5)


@pytest.mark.slow
def test_the_log_of_a_timeout_shows_where_it_hung(lab):
    lab.plain_bug("import time\ndef stuck():\n    time.sleep(120)\nstuck()", timeout=2)
    result = lab.run()
    assert result.status == 3
    assert b"in stuck" in lab.log(result.sides["before"])


@pytest.mark.slow
def test_gigabytes_of_output_keep_head_and_tail_in_flat_memory(lab):
    script = """
        import os
        print("the head")
        for number in range(2048):
            os.write(1, b"x" * (1 << 20) if number != 100 else b"\\nthe needle\\n")
        print("the tail")
    """
    lab.plain_bug(script, signature={"printed": "the needle"})
    process, peak = lab.start("run", "toy", "--json"), 0
    while process.poll() is None:
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.05)
    before = lab.finish(process).sides["before"]
    log = lab.log(before)
    assert before["reproduced"]
    assert log.startswith(b"the head\n")
    assert log.endswith(b"the tail\n")
    assert b"bytes left out" in log
    assert len(log) < 3 << 20
    assert peak < 200 << 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_harness_keeps_finished_records_and_leaves_no_job(lab, stop):
    hang = LEAVE_CHILDREN.format(pids=lab.root / "pids") + "time.sleep(120)"
    lab.bug(toy.SCRIPT + hang)
    process = lab.start("run", "toy")
    pids = pids_in(lab.root / "pids")
    os.killpg(process.pid, stop)
    assert lab.finish(process).status == (-9 if stop == signal.SIGKILL else 130)
    wait_for(lambda: not any(map(alive, pids)), seconds=5)
    assert [(record["side"], record["outcome"]) for record in lab.records()] == [("before", "crash")]


def test_a_script_sees_only_allowed_variables_and_not_its_side(lab):
    lab.bug("import os, sys\nprint(os.environ, os.getcwd(), sys.argv, open(os.environ['REPRO_JOB']).read())")
    result = lab.run(HF_TOKEN="s3cret", MY_KEY="s3cret", PYTHONDONTWRITEBYTECODE="1")
    log = lab.log(result.sides["after"]).decode()
    assert "'PYTHONHASHSEED': '0'" in log
    for word in ("s3cret", "PYTHONDONTWRITEBYTECODE", "after"):
        assert word not in log


@pytest.mark.parametrize("variable", ["REPRO_CACHE_DIR", "TMPDIR", "results"])
def test_a_full_disk_is_an_error_and_never_a_verdict(lab, variable):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces to mount a small disk")
    lab.bug("print('x' * 500_000); open('big', 'w').write('x' * 500_000)\n" + toy.SCRIPT)
    small = lab.root / "results" if variable == "results" else lab.root / "small"
    small.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size=16k none {small} && exec "$@"', "sh"]
    result = lab.run(prefix=mount, **{variable: str(small)})
    assert result.status == 3
    assert "No space left on device" in result.out + result.err
    assert not result.out or result.verdicts == {"after": "inconclusive"}


def test_a_job_can_open_a_socket_however_long_the_temporary_folders_path(lab):
    lab.plain_bug("from multiprocessing.connection import Listener\nListener().close()")
    long = lab.write(f"{'long' * 20}/file", "").parent
    assert lab.run(TMPDIR=str(long)).sides["before"]["outcome"] == "pass"
