import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness.scenario.catalog import Catalog
from support import toy

TIMED = toy.SCRIPT + '\nprobe.measure("means/s", lambda: toy.mean([1.0]))'


def test_list_and_show_install_nothing(lab):
    lab.bug(stand_ins=[{"name": "kernel", "detail": "plain Python"}])
    assert {"id": "toy", "title": "The mean of nothing"} in lab.repro("list", "--json").json["bugs"]
    assert lab.repro("show", "toy", "count=2", "--json").json["params"]["count"] == 2
    shown = lab.repro("show", "toy").out
    assert "after: toy==1.0 + fix.patch, expected fixed" in shown
    assert "kernel: plain Python" in shown
    assert not lab.cache.exists()


def test_the_table_shows_error_check_throughput_stand_ins_and_logs(lab):
    lab.bug(TIMED, timing_runs=1, stand_ins=[{"name": "kernel", "detail": "[bold]plain[/bold] Python"}])
    out = lab.repro("run", "toy", "--side", "after", *lab.fixes(toy.MASK), "--results", "elsewhere").out
    for text in (
        "ZeroDivisionError: division by zero",
        'check "mean is right" failed: got -1.0',
        "means/s",
        "kernel: [bold]plain[/bold] Python",
        "logs and records: elsewhere/",
    ):
        assert text in out


def test_a_stand_in_that_is_part_of_the_cause_is_named_before_the_verdicts(lab):
    lab.bug(stand_ins=[{"name": "model class", "detail": "ours", "in_the_cause": True}])
    out = lab.repro("run", "toy", "--markdown", "summary.md").out
    for text in (out, (lab.root / "summary.md").read_text()):
        assert text.index("for its model class") < text.index("ZeroDivisionError")


def test_json_keeps_the_contract(lab):
    lab.bug(TIMED, timing_runs=1)
    result = lab.run()
    before, after = result.sides.values()
    assert result.comparison.keys() >= {"bug", "params", "stand_ins", "sides"}
    assert (before["verdict"], before["throughput"], before["speed"]) == (None, None, None)
    assert (after["error"], after["throughput"]["unit"], after["speed"]["change"]) == (
        None,
        "means/s",
        "unknown",
    )


def test_a_record_holds_what_repeats_it(lab):
    lab.bug()
    lab.run("dtype=bfloat16", *lab.fixes(toy.MASK))
    record = lab.records()[1]
    (folder,) = lab.root.glob("results/*")
    assert (record["format"], record["packages"]) == (1, {"bolt": "1.0", "toy": "1.0"})
    assert record["peak_host_bytes"] > 1 << 20
    assert "toy==1.0" in (folder / "locks" / f"{record['lock']}.txt").read_text()
    assert (folder / "patches" / f"{record['patches'][0]}.patch").read_text() == toy.patch(toy.MASK)
    again = lab.repro(*shlex.split(record["command"])[1:], "--json", REPRO_CATALOG="")
    assert (again.verdicts, again.comparison["params"]) == ({"fix": "masked"}, record["params"])


def test_a_scripts_words_stay_text_in_every_report(lab):
    lab.bug()
    fixes = lab.fixes("raise ValueError('<script>|\\x1b[2J\\x00 *x*')")
    out = lab.repro("run", "toy", *fixes, "--junit", "out/j.xml", "--markdown", "out/s.md").out
    assert "\x1b" not in out
    assert "\x00" not in out
    (failure,) = ElementTree.parse(lab.root / "out/j.xml").iter("failure")
    assert "<script>|" in failure.get("message")
    summary = (lab.root / "out/s.md").read_text()
    assert "&lt;script&gt;\\|" in summary
    assert "\\*x\\*" in summary


@pytest.mark.slow
def test_doctor_reports_an_unreachable_index(lab):
    lab.index.add("packaging", "1.0", {})
    assert lab.repro("doctor").status == 0
    lab.index.close()
    result = lab.repro("doctor", "--json")
    assert result.status == 3
    assert [check["name"] for check in result.json["checks"] if not check["ok"]] == ["index"]


def test_the_way_to_a_run_imports_nothing_heavy():
    code = "import sys, harness.cli.output; print({'pandas', 'torch', 'scipy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_all_goes_on_past_failures_and_ends_with_a_summary(lab):
    lab.bug(name="a-broken", title=None)
    lab.bug("print('fine')", name="b-gone", checks=None)
    lab.bug(name="c-good")
    for name in Catalog().group("bug").keys() - {"qwen2vl-rope"}:
        lab.write(f"catalog/configs/bug/{name}.yaml", "")
    # The built-in bug that is left cannot be installed from the test index, so it fails too.
    result = lab.repro("run", "--all")
    summary = [" ".join(line.split()) for line in result.out.rpartition("\nbug ")[2].splitlines()]
    assert result.status == 2
    assert "b-gone UNEXPECTED pass after UNAFFECTED" in summary
    assert "c-good as expected reproduced after FIXED" in summary
    assert any(line.startswith("qwen2vl-rope COULD NOT TELL error") for line in summary)
    assert any(line.startswith("a-broken BAD CONFIG") for line in summary)
