"""Results as a pandas DataFrame. docs/results.md lists the columns."""

import json
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from harness.errors import unknown
from harness.model import Comparison, Record, Run, SideResult, Summary
from harness.results.reading import read_records

Rows = Literal["sides", "runs"]

_SHARED = {
    "time": "datetime64[us, UTC]",
    **dict.fromkeys(("bug", "side", "outcome"), "string"),
    "reproduced": "boolean",
    **dict.fromkeys(("error_type", "error_message", "failed_checks"), "string"),
    "throughput": "float64",
    **dict.fromkeys(("unit", "device", "hardware", "driver", "host", "stand_ins"), "string"),
    **dict.fromkeys(("comparison", "command", "log"), "string"),
}
_COLUMNS = {
    "sides": {
        **_SHARED,
        **dict.fromkeys(("verdict", "state", "expected", "control_outcome", "speed"), "string"),
        **dict.fromkeys(("status", "failures", "runs"), "int64"),
        "is_step": "boolean",
        **dict.fromkeys(("control_throughput", "ratio", "ratio_low", "ratio_high"), "float64"),
        **{"memory": "string", "memory_ratio": "float64", "memory_of": "string"},
        **dict.fromkeys(("peak_host_bytes", "peak_gpu_bytes"), "Int64"),
        **dict.fromkeys(("host_growth", "gpu_growth"), "string"),
        **dict.fromkeys(("host_bytes_per_call", "gpu_bytes_per_call"), "float64"),
    },
    "runs": {
        **_SHARED,
        "control": "boolean",
        **dict.fromkeys(("repeat", "peak_host_bytes", "peak_gpu_bytes"), "Int64"),
        "seconds": "float64",
        **dict.fromkeys(("python", "lock", "purpose"), "string"),
    },
}


def table(results: Path, rows: Rows, damaged: list[str]) -> pd.DataFrame:
    if rows not in _COLUMNS:
        raise unknown("kind of rows", rows, _COLUMNS)
    listed: list[dict[str, Any]] = []
    for record, location in read_records(results.absolute(), damaged):
        folder = location.file.parent
        if rows == "sides" and isinstance(record, Comparison):
            own: dict[str, Any] = {"is_step": record.is_step}
            listed += [_shared(record, side, folder) | _side(side) | own for side in record.sides.values()]
        elif rows == "runs" and isinstance(record, Run):
            own = {name: getattr(record, name) for name in _COLUMNS[rows].keys() - _SHARED.keys()}
            listed.append({**_shared(record, record, folder), **own, "side": record.side})
    frame = pd.DataFrame(listed, columns=list(_COLUMNS[rows])).astype(_COLUMNS[rows])
    for name in sorted({name for row in listed for name in row["params"]}):
        frame[f"params.{name}"] = _of_one_type([row["params"].get(name) for row in listed])
    return frame.sort_values("time", kind="stable", ignore_index=True)


def _shared(record: Record, result: Run | Summary, folder: Path) -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in ("time", "bug", "device", "driver", "hardware")},
        **{name: getattr(record, name) for name in ("comparison", "command", "params")},
        "host": record.host.name,
        "stand_ins": "; ".join(each.name for each in record.stand_ins),
        "outcome": result.outcome,
        "reproduced": result.reproduced,
        "error_type": result.error and result.error.type,
        "error_message": result.error and result.error.message,
        "failed_checks": "; ".join(check.name for check in result.checks if not check.ok),
        "throughput": result.throughput and result.throughput.value,
        "unit": result.throughput and result.throughput.unit,
        "log": result.log and f"{folder}/{result.log}",
    }


def _side(side: SideResult) -> dict[str, Any]:
    control = side.control and side.control.throughput
    low, high = (side.speed and side.speed.interval) or (None, None)
    return {
        **{name: getattr(side, name) for name in ("verdict", "expected", "status", "failures", "runs")},
        **({"control_throughput": control.value, "unit": control.unit} if control else {}),
        "side": side.name,
        "state": side.state.value,
        "control_outcome": side.control and side.control.outcome,
        "speed": side.speed and side.speed.change,
        "ratio": side.speed and side.speed.ratio,
        "ratio_low": low,
        "ratio_high": high,
        "memory": side.memory and side.memory.change,
        "memory_ratio": side.memory and side.memory.ratio,
        "memory_of": side.memory and side.memory.of,
        **{f"peak_{of}_bytes": peak for of, peak in side.peaks.items()},
        **{f"{each.of}_growth": each.change for each in side.growth},
        **{f"{each.of}_bytes_per_call": each.bytes_per_call for each in side.growth},
    }


def _of_one_type(values: list[Any]) -> "pd.Series[Any]":
    """Bugs may give one name to parameters of different types, and a Parquet column cannot hold both."""
    types = {type(value) for value in values if value is not None}
    small = all(abs(value) < 2**63 for value in values if isinstance(value, int))
    if small and (types <= {int, float} or types == {bool}):
        return pd.Series(
            pd.array(values, "boolean" if bool in types else "Float64" if float in types else "Int64")
        )
    return pd.Series(
        [each if isinstance(each, str | None) else json.dumps(each) for each in values], dtype="string"
    )
