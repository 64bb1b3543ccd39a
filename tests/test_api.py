"""`harness.run`, `check` and `bisect`, from programs of their own."""

import subprocess
import sys
import textwrap

import pytest

import harness
from support import toy
from support.lab import alive, wait_for

pytestmark = pytest.mark.slow

HYDRA_APPLICATION = """
import hydra, harness
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig

store = ConfigStore.instance()
store.store(name="bug", node={"defaults": ["_self_", {"scale": "chosen"}], "mine": 1})
store.store(group="scale", name="chosen", node={"size": 7})

@hydra.main(version_base="1.2", config_name="bug")
def main(config):
    [comparison] = harness.run("toy", overrides=[f"seed={config.mine}"])
    harness.bisect("toy", package="toy", bad="1.0", good="2.0")
    assert hydra.compose("bug") == {"scale": {"size": 7}, "mine": 1}
    assert (HydraConfig.get().job.name, str(hydra.version.getbase())) == ("program", "1.2")
    print(comparison.sides["after"].verdict)

main()
"""


def program(lab, code, *words):
    command = [sys.executable, lab.write("program.py", textwrap.dedent(code)), *words]
    done = subprocess.run(command, cwd=lab.root, env=lab.variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_the_calls_are_silent_and_give_frozen_values(lab):
    lab.bug()
    lab.write("bug.py", "import toy\ntoy.mean([])")
    lab.write("my.patch", toy.patch(toy.MASK))
    code = """
        import harness, pathlib, pickle, pytest
        [masked] = harness.run("toy", overrides=["dtype=bfloat16"], fixes=[pathlib.Path("my.patch")], results="out")
        assert (list(masked.sides), masked.sides["fix"].verdict) == (["before", "fix"], "masked")
        assert (masked.params["dtype"], masked.sides["fix"].kind, harness.exit_status([masked])) == ("bfloat16", "patch", 1)
        assert pickle.loads(pickle.dumps(masked)) == masked
        with pytest.raises(AttributeError):
            masked.sides["fix"].verdict = "fixed"
        [fixed] = harness.check("bug.py", before=["toy==1.0"], after="toy==2.0", requirements=["bolt==1.0"], results="out")
        assert fixed.sides["after"].verdict == "fixed"
        found = harness.bisect("bug.py", package="toy", bad="1.0", good="2.0", results="out")
        assert (found.bad, found.good, found.change) == ("1.0", "2.0", "fixed")
        assert list(harness.load_results("out").is_step) == [False] * 4 + [True] * sum(step.tries for step in found.steps)
    """
    done = program(lab, code)
    assert (done.stdout, done.stderr, (lab.root / "results").exists()) == ("", "", False)
    assert "running toy before" in program(lab, "import harness; harness.run('toy', progress=True)").stderr


def test_a_hydra_application_keeps_its_own_state(lab):
    lab.bug()
    done = program(lab, HYDRA_APPLICATION)
    assert (done.stdout, done.stderr) == ("fixed\n", "")


def test_an_interrupted_call_ends_its_job_while_the_program_goes_on(lab):
    lab.plain_bug(f"import os, time\nopen('{lab.root}/pid', 'w').write(str(os.getpid()))\ntime.sleep(99)")
    code = """
        import harness, pathlib, signal, sys, time
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            harness.run("toy")
        except KeyboardInterrupt:
            sys.stdin.read()
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, cwd=lab.root, env=lab.variables, stdin=subprocess.PIPE) as process:
        job = int(wait_for(lambda: (lab.root / "pid").exists() and (lab.root / "pid").read_text()))
        process.terminate()
        wait_for(lambda: not alive(job))
        assert process.poll() is None


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: harness.run("qwen2vl-rop"), "nearest: qwen2vl-rope"),
        (lambda: harness.run("qwen2vl-rope", fixes=["six"], expect="fxed"), "expect"),
        (lambda: harness.check(__file__, before=[]), "before"),
        (lambda: harness.bisect(__file__, package="toy", bad=4.50, good="5"), "bad: Expected `str`"),
    ],
)
def test_a_mistake_is_an_input_error(call, hint):
    with pytest.raises(harness.InputError, match=hint):
        call()
