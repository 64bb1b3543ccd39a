"""Made-up nights in the stored format, for the tests and benchmarks of history."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec

from harness.model import BEFORE, LATEST, Check, Error, Frame, Machine, Rate, Speed, StandIn, Throughput
from harness.text import digest

FIRST_NIGHT = datetime(2020, 1, 1, 3, tzinfo=UTC)

_OUTCOMES = {"fixed": "pass", "passes": "pass", "masked": "wrong", "inconclusive": "timeout"}
_FRAMES = tuple(
    Frame(f"site-packages/toy/layer{depth}.py", depth, "forward", "step()") for depth in range(12)
)


def write_night(
    results: Path,
    night: float,
    states: Mapping[str, str],
    *,
    rate: float = 100,
    mib: Mapping[str, int] = {"host": 500},
    packages: Mapping[str, str] = {"toy": "1.0"},
    message: str = "division by zero",
    check: str = "mean is right",
    cpu: str = "a made-up CPU",
    method: Literal["best call", "all calls"] = "best call",
    models: tuple[str, ...] = (),
    **record: Any,
) -> Path:
    """Append one comparison and its runs. `states` gives `before` (reproduced or passes) and each verdict."""
    time = FIRST_NIGHT + timedelta(days=night)
    common = {
        **{"comparison": uuid.uuid4().hex[:16], "bug": "toy", "time": time, "params": {"scale": "tiny"}},
        **{
            "device": "cpu",
            "gpus": (),
            "cores": 1,
            "driver": None,
            "host": Machine("runner", "Linux", cpu, 2),
        },
        **{"stand_ins": (StandIn("checkpoint", "made up"),), "command": "repro run toy --side before"},
    }
    common |= {name: record[name] for name in common.keys() & record.keys()}
    runs, sides = [], []
    for name, state in states.items():
        outcome = _OUTCOMES.get(state, "crash")
        ending: dict[str, Any] = {
            "outcome": outcome,
            "reproduced": state in ("reproduced", "not-fixed"),
            "error": Error("ZeroDivisionError", message, _FRAMES) if outcome == "crash" else None,
            "checks": (Check(check, outcome == "pass", message),) if outcome in ("pass", "wrong") else (),
            "log": f"logs/{digest(name)}.log",
        }
        samples = Throughput("means/s", tuple(rate * (1 - sample / 500) for sample in range(20)), method)
        peaks = {f"peak_{of}_bytes": peak << 20 for of, peak in mib.items() if outcome == "pass"}
        expected = {BEFORE: "reproduced", LATEST: None}.get(name, "fixed")
        run = {
            **{"kind": "run", "side": name, "control": False, "repeat": 0, "seed": 0, "patches": ()},
            "config": {"title": "The mean of nothing", LATEST: ["toy"]},
            "packages": {"toy": "0.1"} if name == BEFORE and LATEST in states else packages,
            "models": models,
            "lock": digest(str(packages), name),
            "throughput": samples if outcome == "pass" else None,
        }
        side: dict[str, Any] = {
            **{"name": name, "about": "", "patches": (), "changed_packages": {}, "control": None, "runs": 1},
            "failures": int(outcome != "pass"),
            "throughput": Rate(rate, samples.unit) if outcome == "pass" else None,
            "verdict": None if name == BEFORE else state,
            "expected": None if name == BEFORE else expected,
            "status": 3 if state == "inconclusive" else int(expected not in (state, None)),
            "speed": Speed("same", 1, (0.97, 1.03), 20) if state == "fixed" else None,
        }
        runs.append({"format": 1} | common | ending | peaks | run)
        sides.append(ending | peaks | side)
    comparison = {
        **{
            "kind": "comparison",
            "format": 1,
            "title": "The mean of nothing",
            "report": "",
            "signature": None,
        },
        **{"env": "pinned", "exploring": False, "cell": {}, "notes": (), "sides": sides},
        "status": max(side["status"] for side in sides),
    }
    folder = results / f"{time:%Y%m%dT%H%M%SZ}"
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for name in states:
        (folder / "logs" / f"{digest(name)}.log").write_text(message)
    with (folder / "records.jsonl").open("ab") as file:
        file.write(msgspec.json.Encoder().encode_lines([*runs, common | comparison | record]))
    return folder
