"""Results for spreadsheets and for Grafana."""

import re
from collections.abc import Sequence

import pandas as pd
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from harness.history.changes import Change
from harness.history.quantities import MIB, PEAKS, THROUGHPUT
from harness.history.series import History
from harness.report.wording import pairs
from harness.text import printable

_LABELS = ("series", "bug", "side", "backend", "device", "hardware", "params")


def csv(frame: pd.DataFrame) -> bytes:
    texts: pd.DataFrame = frame.select_dtypes("string").map(_not_a_formula, na_action="ignore")
    return frame.assign(**{name: texts[name] for name in texts.columns}).to_csv(index=False).encode()


def _not_a_formula(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return re.sub(r"^(?=\s*[-=+@]|\t)", "'", printable(text))


def prometheus(history: History, changes: Sequence[Change]) -> bytes:
    """The last night of each series, without timestamps, as node_exporter's textfile collector wants it."""
    registry = CollectorRegistry()

    def gauge(name: str, about: str, *more: str) -> Gauge:
        return Gauge(name, about, (*_LABELS, *more), namespace="mlrepro", registry=registry)

    state = gauge("state", "1 for the side's verdict, or for whether `before` reproduced.", "state")
    status = gauge("status", "0 as expected, 1 unexpected, 3 could not tell.")
    unanswered = gauge("open_changes", "Changes that need a person.")
    last_run = gauge("last_run_timestamp_seconds", "When the side last ran.")
    throughput = gauge("throughput", "On the control, unless `before` passes the scenario.", "unit")
    ratio = gauge("speed_ratio", "Throughput over that of `before`, with its interval.", "bound")
    memory = gauge("memory_ratio", "Peak memory over that of `before`: the worse of host and GPU.", "of")
    peak = gauge("peak_memory_bytes", "On the control, unless `before` passes the scenario.", "of")
    growth = gauge("growth_bytes_per_call", "Where a leak was suspected, or is the bug.", "of", "change")
    still_open = [(change.series.id, change.side) for change in changes if change.is_open]
    for series in (each for each in history.series if not each.own_fix):
        for side, (*_, last) in series.sides.items():
            backend = str(series.params.get("backend", ""))
            texts = (
                series.id,
                series.bug,
                side,
                backend,
                series.device,
                series.hardware,
                pairs(series.params),
            )
            labels = list(map(printable, texts))
            state.labels(*labels, last.state).set(1)
            status.labels(*labels).set(last.status)
            unanswered.labels(*labels).set(still_open.count((series.id, side)))
            last_run.labels(*labels).set(last.night.time.timestamp())
            if rate := last.levels.get(THROUGHPUT):
                throughput.labels(*labels, printable(rate.unit)).set(rate.value)
            for of, quantity in PEAKS.items():
                if level := last.levels.get(quantity):
                    peak.labels(*labels, of).set(level.value * MIB)
            for each in last.growth:
                growth.labels(*labels, each.of, each.change).set(each.bytes_per_call)
            if last.memory:
                memory.labels(*labels, last.memory.of).set(last.memory.ratio)
            if last.speed and last.speed.interval:
                for bound, value in zip(
                    ("low", "high", "estimate"), (*last.speed.interval, last.speed.ratio), strict=True
                ):
                    ratio.labels(*labels, bound).set(value)
    return generate_latest(registry)
