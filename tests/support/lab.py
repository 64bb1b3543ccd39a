"""A user's folder with its own catalog, cache and results, where `repro` runs as a real process."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from support import toy

SIMULATED_NVML = Path(__file__).parent / "nvml"

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["support.forked", "support.lab"])


def _command(*arguments):
    from support.forked import command

    command(*arguments)


@dataclass
class Result:
    status: int
    out: str
    err: str

    def __post_init__(self):
        assert "Traceback (most recent call last)" not in self.err, self.err

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def comparison(self):
        (only,) = self.json["comparisons"]
        return only

    @property
    def sides(self):
        return {side["name"]: side for side in self.comparison["sides"]}

    @property
    def verdicts(self):
        return {name: side["verdict"] for name, side in self.sides.items() if name != "before"}

    def assert_refused(self, *words):
        assert (self.status, self.out) == (2, ""), self.err
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert word in self.err


class Lab:
    def __init__(self, root, index, toy_lock=None):
        self.root, self.index, self._toy_lock = root, index, toy_lock
        self.catalog, self.cache = root / "catalog", root / "cache"
        (self.catalog / "configs" / "bug").mkdir(parents=True)
        withheld = ("UV_", "REPRO_", "PYTHON", "CUDA_", "GIT_")
        self.variables = {
            **{name: value for name, value in os.environ.items() if not name.startswith(withheld)},
            "UV_NO_CONFIG": "1",
            "UV_DEFAULT_INDEX": index.url,
            "UV_CACHE_DIR": str(root / "uv"),
            "UV_HTTP_RETRIES": "0",
            "UV_PYTHON_DOWNLOADS": "never",
            "NO_PROXY": "127.0.0.1",
            "REPRO_CACHE_DIR": str(self.cache),
            "REPRO_CATALOG": str(self.catalog),
            "REPRO_LEASE_DIR": str(root / "leases"),
            "CUDA_VISIBLE_DEVICES": "",
        }
        self._started = []

    def bug(self, script=toy.SCRIPT, name="toy", patches=None, **config):
        """Add the toy bug, with `config` in place of its own keys. A key set to None is left out."""
        config = {key: value for key, value in {**toy.CONFIG, **config}.items() if value is not None}
        folder = f"catalog/repros/{name}"
        self.write(f"catalog/configs/bug/{name}.yaml", yaml.safe_dump(config, sort_keys=False))
        self.write(f"{folder}/repro.py", textwrap.dedent(script))
        for file, text in {"fix.patch": toy.patch(toy.RIGHT), **(patches or {})}.items():
            self.write(f"{folder}/{file}", text)
        if self._toy_lock:
            self.write(f"{folder}/locks/before.txt", self._toy_lock)
        return self.root / folder

    def plain_bug(self, script, **config):
        """A bug that has only `before`, no checks and no control."""
        return self.bug(script, **{"sides": {}, "checks": None, "control": None, **config})

    def fixes(self, *bodies):
        paths = [self.write(f"{number}.patch", toy.patch(body)) for number, body in enumerate(bodies)]
        return [word for path in paths for word in ("--fix", str(path))]

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def git(self, *words):
        identity = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        return subprocess.check_output(
            ["git", *identity, *words], cwd=self.root / "repo", env=self.variables, text=True
        ).strip()

    def commit(self, body, message="change", under="."):
        """Commit the toy project with this body to the repository `repo`, and return the commit."""
        for name, text in toy.project(body).items():
            self.write(f"repo/{under}/{name}", text)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def simulate_gpus(self, count):
        del self.variables["CUDA_VISIBLE_DEVICES"]
        (self.root / "gpus").mkdir()
        for index in range(count):
            self.write(f"gpus/{index}", "0")
        self.variables |= {"PYTHONPATH": str(SIMULATED_NVML), "SIMULATED_GPUS": str(self.root / "gpus")}

    def start(self, *words, prefix=(), **variables):
        process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "harness", *map(str, words)],
            cwd=self.root,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._started.append(process)
        return process

    def finish(self, process, timeout=150):
        out, err = process.communicate(timeout=timeout)
        return Result(process.returncode, out, err)

    def repro(self, *words, prefix=(), **variables):
        if prefix or "PYTHONPATH" in self.variables:
            return self.finish(self.start(*words, prefix=prefix, **variables))
        out, err = self.root / ".out", self.root / ".err"
        process = _FORKS.Process(
            target=_command, args=([*map(str, words)], self.root, self.variables | variables, out, err)
        )
        process.start()
        process.join(150)
        process.kill()
        return Result(process.exitcode, out.read_text(), err.read_text())

    def run(self, *words, **options):
        return self.repro("run", "toy", "--json", *words, **options)

    def records(self, kind="run"):
        lines = [
            line
            for file in sorted(self.root.glob("results/*/records.jsonl"))
            for line in file.read_bytes().splitlines()
        ]
        return [record for record in map(json.loads, lines) if record["kind"] == kind]

    def log(self, side):
        (path,) = self.root.glob(f"results/*/{side['log']}")
        return path.read_bytes()

    def close(self):
        for process in self._started:
            if process.returncode is None:
                process.kill()
                process.communicate()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
