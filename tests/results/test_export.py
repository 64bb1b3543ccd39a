import csv
from xml.etree import ElementTree

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.nights import write_night
from harness import load_results

STATES = {"before": "reproduced", "after": "fixed"}


def export(lab, form, *words):
    result = lab.repro("export", "--format", form, "--out", f"new/{form}", *words)
    assert result.status == 0, result.err
    return lab.root / "new" / form


def test_csv_cells_stay_text(lab):
    messages = ["=1+1", " @SUM(A1)", "-2", "\t+3", 'a,"b"\nc', "\x1b[2J\x00\r<script>\u202e"]
    for night, message in enumerate(messages):
        write_night(lab.root / "results", night, STATES, message=message, params={"shift": -1})
    with export(lab, "csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["side"] == "before"]
    expected = ["'=1+1", "' @SUM(A1)", "'-2", "'\t+3", 'a,"b"\nc', r"\x1b[2J\x00\r<script>\u202e"]
    assert ([row["error_message"] for row in rows], rows[0]["params.shift"]) == (expected, "-1")


@pytest.mark.parametrize("rows", ["sides", "runs"])
def test_parquet_holds_the_data_frame(lab, rows):
    for night, size in enumerate((1, "large", [2, 3])):
        write_night(lab.root / "results", night, STATES, message="=1+1", params={"size": size, "seed": night})
    frame = pd.read_parquet(export(lab, "parquet", "--rows", rows))
    pd.testing.assert_frame_equal(frame, load_results(lab.root / "results", rows))
    assert list(frame["params.size"][::2]) == ["1", "large", "[2, 3]"]
    assert (frame.error_message[0], frame.throughput[1], frame["params.seed"].sum()) == ("=1+1", 100, 6)


def test_prometheus_gets_the_last_night_of_each_series(lab):
    awkward = 'a "b" \\ c\nd'
    for night, rate in enumerate((50, 60)):
        write_night(lab.root / "results", night, STATES, rate=rate, cpu=awkward)
    write_night(lab.root / "results", 2, STATES | {"after": "masked"}, bug="other")
    families = {
        each.name: each.samples
        for each in text_string_to_metric_families(export(lab, "prometheus").read_text())
    }
    ((_, labels, value, *_),) = families["mlrepro_throughput"]
    assert (labels["bug"], labels["hardware"].endswith(awkward), value) == ("toy", True, 60)
    assert [(each.labels["of"], each.value) for each in families["mlrepro_peak_memory_bytes"]] == [
        ("host", 500 << 20)
    ]
    assert [each.labels["bug"] for each in families["mlrepro_open_changes"] if each.value] == ["other"]


def test_a_dash_is_standard_output(lab):
    write_night(lab.root / "results", 0, STATES)
    rows = csv.DictReader(lab.repro("export", "--format", "csv", "--out", "-").out.splitlines())
    assert [row["state"] for row in rows] == ["reproduced", "fixed"]


def test_a_failed_export_leaves_the_old_file_and_nothing_else(lab):
    write_night(lab.root / "results", 0, STATES)
    old = lab.write("out/all.csv", "old")
    small_disk = ("prlimit", "--fsize=100")
    result = lab.repro(
        "export", "--format", "csv", "--out", old, prefix=small_disk, PYTHONDONTWRITEBYTECODE="1"
    )
    result.assert_refused("cannot write", "all.csv")
    assert (list(old.parent.iterdir()), old.read_text()) == ([old], "old")


def test_no_results_make_an_empty_table(tmp_path):
    assert {"bug", "verdict", "throughput"} <= set(load_results(tmp_path).columns)


def test_the_nights_reports_keep_error_text_as_text(lab):
    lab.plain_bug("raise ValueError('<script>|*x*\\x00\\x1b]]>')")
    assert lab.repro("nightly", "toy").status == 1
    failure = ElementTree.parse(lab.root / "dashboard/junit.xml").find(".//failure")
    assert r"<script>|*x*\x00" in failure.get("message")
    assert r"&lt;script&gt;\|\*x\*\\x00" in (lab.root / "dashboard/summary.md").read_text()
