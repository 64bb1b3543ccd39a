"""Every verdict, from real processes in real environments."""

import pytest

from support import toy


def only_when_empty(action):
    return f"if not values:\n    {action}\n{toy.BUGGY}"


def test_each_kind_of_fix_gets_its_verdict(lab):
    lab.bug()
    bodies = {
        toy.RIGHT: "fixed",
        toy.MASK: "masked",
        only_when_empty("raise SystemExit(0)"): "masked",
        only_when_empty("import os; os._exit(0)"): "masked",
        f"{toy.BUGGY} + 0": "not-fixed",
        f"try:\n    {toy.BUGGY}\nexcept ZeroDivisionError:\n    raise ValueError('empty')": "not-fixed",
        only_when_empty("raise KeyError(0)"): "broken",
        "return 0.0": "regressed",
        only_when_empty("raise MemoryError"): "inconclusive",
        "if values:\n    raise MemoryError\nreturn 0.0": "inconclusive",
    }
    result = lab.run(*lab.fixes(*bodies))
    assert list(result.verdicts.values()) == list(bodies.values())
    assert list(result.verdicts)[:2] == ["fix", "fix-2"]
    assert result.sides["before"]["reproduced"]
    assert result.sides["before"]["error"]["frames"][-1]["function"] == "mean"
    assert result.status == 1


def test_expected_verdicts_exit_zero(lab):
    sides = {"mask": {"patch": "mask.patch", "expect": "masked"}, "after": {"patch": "fix.patch"}}
    lab.bug(sides=sides, patches={"mask.patch": toy.patch(toy.MASK)})
    result = lab.run()
    assert (result.status, result.verdicts) == (0, {"mask": "masked", "after": "fixed"})
    assert lab.run("--side", "after").verdicts == {"after": "fixed"}


@pytest.mark.parametrize(
    ("config", "verdict"),
    [
        ({"params": {**toy.CONFIG["params"], "count": 1}}, "unaffected"),
        ({"signature": {"type": "KeyError"}}, "not-reproduced"),
    ],
)
def test_a_bug_that_no_longer_reproduces_fails_unless_exploring(lab, config, verdict):
    lab.bug(**config)
    for words, status in ((["device=cpu", "timeout=99"], 1), (["dtype=bfloat16"], 0)):
        result = lab.run(*words)
        assert (result.status, result.verdicts) == (status, {"after": verdict})


def test_a_failed_check_before_a_crash_is_a_mask(lab):
    lab.bug(toy.SCRIPT + "\nif mean < 0:\n    raise KeyError")
    fix = lab.run(*lab.fixes(toy.MASK)).sides["fix"]
    assert (fix["outcome"], fix["verdict"]) == ("crash", "masked")


def test_a_later_success_does_not_undo_a_failed_check(lab):
    lab.bug(toy.SCRIPT + '\nprobe.check("mean is right", True)')
    assert lab.run(*lab.fixes(toy.MASK)).verdicts == {"fix": "masked"}


def test_a_second_bug_on_the_control_is_shown_and_must_be_fixed_too(lab):
    lab.bug(toy.SCRIPT + '\nprobe.check("rounds", not values or toy.mean([0.1] * 3) == 0.1)')
    both = "return round(sum(values) / len(values), 9) if values else 0.0"
    result = lab.run(*lab.fixes(toy.RIGHT, both))
    assert result.verdicts == {"fix": "masked", "fix-2": "fixed"}
    assert 'a second bug: on the control, before fails "rounds"' in result.comparison["notes"]


def test_one_failure_among_repeats_is_not_fixed(lab):
    lab.bug(control=None)
    tally = lab.root / "tally"
    flaky = f"import os\nopen('{tally}', 'a').write('x')\nif os.path.getsize('{tally}') != 2:\n    return 0.0\n{toy.BUGGY}"
    result = lab.repro("run", "toy", "repeats=3", *lab.fixes(flaky))
    assert "crash 1/3  NOT-FIXED" in result.out


def test_a_swallowed_error_is_recognised_by_its_line(lab):
    script = (
        "import toy\ntry:\n    toy.mean([])\nexcept ZeroDivisionError as error:\n    print('oops:', error)"
    )
    lab.bug(script, signature={"printed": "^oops: division"}, checks=None, control=None)
    result = lab.run()
    assert result.sides["before"]["outcome"] == "crash"
    assert result.verdicts == {"after": "fixed"}
    assert "fixed means only that the failure is gone" in result.comparison["notes"][0]


def test_a_silent_bug_is_recognised_by_its_check_and_not_by_its_absence(lab):
    sides = {"before": {"patch": "silent.patch"}}
    for body, reproduced in ((toy.MASK, True), ("raise SystemExit(0)", False)):
        lab.bug(signature={"check": "mean is right"}, sides=sides, patches={"silent.patch": toy.patch(body)})
        before = lab.run().sides["before"]
        assert (before["outcome"], before["reproduced"]) == ("wrong", reproduced)


def test_a_hang_can_be_the_signature(lab):
    script = "import time, toy\ntry:\n    toy.mean([])\nexcept ZeroDivisionError:\n    time.sleep(60)"
    lab.bug(script, signature={"outcome": "timeout"}, checks=None, control=None, timeout=2)
    assert lab.run().verdicts == {"after": "fixed"}


WRAPPED = {
    "a worker's traceback inside a message": """
        try:
            toy.mean([])
        except Exception:
            text = traceback.format_exc()
        raise RuntimeError(f"Caught an error in a worker.\\nOriginal {text}")
    """,
    "a process pool": """
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(toy.mean, []).result()
    """,
    "a child's ranked output": """
        child = subprocess.run([sys.executable, "-c", "import toy; toy.mean([])"], capture_output=True, text=True)
        print(textwrap.indent(child.stderr, "[rank0]: "))
        child.check_returncode()
    """,
    "an exception group": """
        try:
            toy.mean([])
        except Exception as error:
            caught = error
        raise ExceptionGroup("tasks failed", [caught])
    """,
}
IMPORTS = "import concurrent.futures, multiprocessing, subprocess, sys, textwrap, traceback, toy\n"


@pytest.mark.parametrize("wrapper", WRAPPED)
def test_the_signature_holds_through(lab, wrapper):
    lab.plain_bug(f"{IMPORTS}if __name__ == '__main__':{WRAPPED[wrapper]}")
    before = lab.run().sides["before"]
    assert (before["reproduced"], before["error"]["type"]) == (True, "ZeroDivisionError")


@pytest.mark.parametrize(
    "script",
    ["1 / 0", "try:\n    toy.mean([])\nexcept Exception:\n    traceback.print_exc()\nraise KeyError"],
    ids=["the same error raised elsewhere", "the error only logged"],
)
def test_it_is_not_the_bug_when(lab, script):
    lab.plain_bug(IMPORTS + script)
    result = lab.run()
    assert (result.sides["before"]["outcome"], result.sides["before"]["reproduced"]) == ("crash", False)
    assert result.status == 1


def test_the_signature_raised_in_a_thread_is_still_the_bug(lab):
    lab.plain_bug("import threading, toy\nthreading.Thread(target=toy.mean, args=([],)).start()")
    before = lab.run().sides["before"]
    assert (before["outcome"], before["reproduced"]) == ("crash", True)


def test_a_side_must_report_every_check_that_before_did(lab):
    lab.bug(checks=None)
    assert lab.run(*lab.fixes("raise SystemExit(0)")).verdicts == {"fix": "regressed"}


def test_odd_values_and_warnings_do_not_change_a_verdict(lab):
    odd = 'probe.check("odd", True, "\\udcff")\nprobe.measure("x/s", lambda: float("nan"))'
    lab.bug(f"print('warning: Disk quota exceeded')\n{toy.SCRIPT}{odd}")
    assert lab.run().verdicts == {"after": "fixed"}
