"""The first page must not give the all-clear when it is not known to hold."""

import re
import signal
from datetime import UTC, datetime

from benchmarks.nights import FIRST_NIGHT, write_night
from support import toy

GOOD = {"before": "reproduced", "after": "fixed"}
MASKED = GOOD | {"after": "masked"}


def page(lab):
    return (lab.root / "dashboard/index.html").read_text()


def heading(lab, rebuilt=True):
    assert not rebuilt or lab.repro("report").status == 0
    return re.search("<h1.*?>(.*?)</h1>", page(lab))[1].replace("&#39;", "'")


def test_a_bad_config_shows_until_a_night_without_it(lab):
    lab.bug()
    lab.write(f"{lab.catalog}/configs/bug/bad.yaml", "title: [oops")
    assert lab.repro("nightly", "toy", "bad").status == 2
    assert heading(lab, rebuilt=False) == heading(lab) == "✗ A bug's config cannot be read"
    assert "bad.yaml" in page(lab)
    assert lab.repro("nightly", "toy").status == 0
    assert heading(lab) == "✓ Nothing needs a person"


def test_a_night_that_ran_nothing(lab):
    lab.bug(gpus=1)
    assert lab.repro("nightly", "toy").status == 3
    assert heading(lab) == "✗ Every bug was skipped"


def test_a_night_that_dies_withdraws_the_last_all_clear(lab):
    lab.bug()
    assert lab.repro("nightly", "toy").status == 0
    lab.bug("import time\ntime.sleep(60)")
    night = lab.start("nightly", "toy")
    assert any("running" in line for line in night.stderr)
    night.send_signal(signal.SIGKILL)
    lab.finish(night)
    for name in ("summary.md", "junit.xml"):
        assert "has not finished" in (lab.root / "dashboard" / name).read_text()
    assert heading(lab, rebuilt=False) == heading(lab) == "✗ The last night has not finished"


def test_a_sweep_closes_no_change(lab):
    lab.bug(toy.SCRIPT.replace("toy.mean(values)", "toy.mean(values or [0])"))
    assert lab.repro("nightly", "toy").status == 1
    assert lab.run("count=0,1").status == 0
    assert heading(lab) == "✗ 1 change needs a person"


def test_a_runner_whose_clock_is_ahead_hides_nothing(lab):
    today = (datetime.now(UTC) - FIRST_NIGHT).days
    write_night(lab.root / "results", today, MASKED)
    write_night(lab.root / "results", today + 41, GOOD)
    assert heading(lab) == "✗ 1 change needs a person"
    assert "dated in the future" in page(lab)


def test_a_failing_bug_that_stops_running_stays_listed(lab):
    write_night(lab.root / "results", 0, MASKED)
    write_night(lab.root / "results", 9, GOOD, bug="other")
    assert heading(lab) == "? 1 side failed and did not run again"
    assert "Failed, and not run since" in page(lab)


def test_a_run_of_one_side_hides_no_other(lab):
    write_night(lab.root / "results", 0, MASKED)
    write_night(lab.root / "results", 1, {"before": "reproduced"})
    assert heading(lab) == "✗ 1 change needs a person"
    assert (
        '<tr data-backend="none" data-device="cpu" data-verdict="reproduced masked" data-show="news person">'
        in page(lab)
    )


def test_a_night_that_was_not_judged_gets_no_tick(lab):
    file = write_night(lab.root / "results", 0, GOOD | {"latest": "broken"}) / "records.jsonl"
    file.write_text(file.read_text().replace('"name":"latest"', '"outdated":true,"name":"latest"'))
    heading(lab)
    assert re.findall(r'<a class="mark (\w+)', page(lab)) == ["unsure"]


def test_a_bug_that_refuses_an_override_is_named(lab):
    lab.bug()
    lab.bug(name="narrow", allowed={"dtype": ["float32"]})
    result = lab.repro("nightly", "toy", "narrow", "dtype=bfloat16")
    assert (result.status, "narrow: dtype" in result.err, "narrow: dtype" in page(lab)) == (2, True, True)


def test_a_damaged_record_may_have_been_a_failure(lab):
    write_night(lab.root / "results", 0, GOOD)
    file = write_night(lab.root / "results", 1, MASKED) / "records.jsonl"
    file.write_bytes(file.read_bytes()[:-40])
    assert heading(lab) == "? Some results cannot be read"


def marks(lab):
    heading(lab)
    return re.findall(r'<a class="mark (\w+)', page(lab))[::-1]


def test_a_slowdown_stays_marked_while_it_is_made_up_in_part(lab):
    for night, rate in enumerate([100] * 8 + [50] * 7 + [70] * 7 + [100] * 7):
        write_night(lab.root / "results", night, GOOD, rate=rate + night % 2 / 10)
    assert marks(lab) == ["ok"] * 8 + ["slower"] * 14 + ["faster"] + ["ok"] * 6


def test_a_side_that_has_settled_is_no_longer_marked_flaky(lab):
    for night in range(12):
        write_night(lab.root / "results", night, MASKED if night == 1 else GOOD)
    assert marks(lab) == ["ok", "bad"] + ["flaky"] * 7 + ["ok"] * 3
