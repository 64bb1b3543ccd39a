"""`repro shell`."""

import os
import pty
import select
import shutil
import subprocess
import sys

import pytest

from support import tool, toy
from support.lab import alive

slow = pytest.mark.slow
MEAN = ("--", "python", "-c", "import toy; print(toy.mean([]))")


def test_a_command_gets_the_sides_patch_and_variables_in_the_real_folder(lab):
    lab.bug(variables={"MODE": "fast"})
    line = "python -c 'import toy, repro_probe; print(toy.mean([]))' > out; echo $MODE$VLLM_X >> out; exit 7"
    result = lab.repro("shell", "toy", "--side", "after", "--", "sh", "-c", line, VLLM_X="1")
    assert (result.status, (lab.root / "out").read_text()) == (7, "0.0\nfast\n")
    assert "VLLM_X" in result.err


def test_bad_input_is_refused_before_anything_is_installed(lab):
    lab.bug()
    lab.repro("shell", "toy", "--side", "afterr").assert_refused("nearest: after")
    lab.repro("shell", "toy", "--").assert_refused("give a command")
    lab.repro("shell", "toy", "python").assert_refused("key=value")
    lab.repro("shell", "toy", "count=1,2").assert_refused("sweep")
    assert not lab.cache.exists()


@slow
def test_a_person_can_stop_at_a_breakpoint_in_their_checkout(lab):
    script = lab.bug() / "repro.py"
    lab.commit("breakpoint()\n" + toy.BUGGY)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "harness", "shell", "toy", "--fix", "repo"],
        cwd=lab.root,
        env=lab.variables,
        preexec_fn=lambda: os.login_tty(theirs),
    )

    def answer(prompt, typed):
        seen = ""
        while prompt not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        os.write(ours, typed.encode())
        return seen

    try:
        assert f"python {script}" in answer("(fix) ", f"python {script}\n")
        assert f"{lab.root}/repo/toy/core.py(" in answer("(Pdb) ", "continue\n")
        assert f'File "{lab.root}/repo/toy/core.py"' in answer("ZeroDivisionError", "")
        answer("", "sh -c 'echo sleep$((0))ing; exec sleep 600'\n")
        answer("sleep0ing", "\x03")
        answer("(fix) ", "sleep 600 & echo $! > pid; disown; exit 5\n")
        assert process.wait(60) == 5
        assert not alive(int((lab.root / "pid").read_text()))
    finally:
        process.kill(), process.wait(), os.close(ours), os.close(theirs)


@slow
def test_a_run_is_rebuilt_from_its_records(lab, index):
    tool.publish_both(index)
    tool.check(lab, "variables.MODE=fast", "--", "toy", "mean", bodies=[toy.MASK])
    (lab.root / "0.patch").unlink(), shutil.rmtree(lab.cache)
    (run,) = lab.root.glob("results/*")
    result = lab.repro("shell", run, "--side", "after", "--", "sh", "-c", "toy mean; echo $MODE")
    assert (result.status, result.out) == (0, "mean -1.0\nfast\n")
    assert lab.repro("shell", run, "--", "no-such").status == 127
    shutil.rmtree(run / "patches")
    lab.repro("shell", run).assert_refused("patches/", "missing")


@slow
def test_edits_to_a_runs_checkout_take_effect_and_built_files_are_found(lab):
    lab.commit(toy.RIGHT)
    lab.write("repo/toy/built.py", "")
    lab.repro("check", lab.write("bug.py", "import toy; toy.mean([])"), "--before=toy==1.0", "--after=repo")
    (lab.root / "repo/toy/built.py").unlink()
    lab.write("repo/toy/core.py", toy.source("return 'edited'"))
    assert lab.repro("shell", "results", "--side=after", "--", "python", "-c", "import toy.built").status == 0
    shutil.rmtree(lab.cache)
    assert lab.repro("shell", "results", "--side=after", *MEAN).out == "edited\n"


@slow
@pytest.mark.parametrize("overlay", ["1", "0"])
def test_an_edit_to_an_installed_file_reaches_no_later_run(lab, overlay):
    lab.bug()
    edit = "import toy; open(toy.core.__file__, 'a').write('def mean(values): return 0.0')"
    result = lab.repro("shell", "toy", "--", "python", "-c", edit, REPRO_OVERLAY=overlay)
    assert (result.status, "core.py" in result.err) == (0, True), result.err
    assert lab.run().verdicts == {"after": "fixed"}
    assert lab.repro("shell", "toy", "--", "pip", "install", "bolt").status == 127


def test_the_model_builder_that_a_shell_starts_is_no_part_of_the_job(lab):
    """If it were, it would stand in the job's models, and so start itself without end."""
    lab.bug()
    builder = "from repro_observer import events; print('observed:', bool(events.job_file))"
    program = (
        f"open('repro_models.py', 'w').write({builder!r}); import repro_probe; repro_probe.model('qwen2')"
    )
    assert "observed: False" in lab.repro("shell", "toy", "--", "python", "-c", program).out
