"""Which runs may go on at the same time, and when such a run is believed."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from harness.execution.ports import named_ports
from harness.model import BEFORE, Judgement, Scenario, Side

_MARGIN = 2  # cells differ, and a peak can fall between two looks
_LEAST_BYTES = 1 << 30  # a CUDA context alone takes half of this
_SCARCITY = re.compile(
    r"(?i)out of memory|free memory|alloc\w*[ _]fail|(?:cannot|can't|failed to|unable to) allocate"
    r"|CU\w+_STATUS_(?:NOT_INITIALIZED|INTERNAL_ERROR)|busy or unavailable|already in use"
)
_OUTSIDE_PATH = re.compile(r"""[\s"'=>]/\w|__file__|argv\[0\]|sys\.path\[0\]""")
_REACHES_OUT = re.compile(r"\b(?:subprocess|socket|os\.system|shared_memory)\b")


def can_be_alive_together(scenario: Scenario) -> bool:
    """Commands share a view of the user's folder, and a port can be held only once."""
    return not (scenario.config.uses_shell or named_ports(scenario.config, scenario.code).fixed)


def may_have_company(scenario: Scenario) -> bool:
    """It is small, and its verdict depends on no time, memory, chance or file that others could touch."""
    config = scenario.config
    configs = [scenario.config_of(side, control) for side in scenario.sides for control in (False, True)]
    settings = repr([(each.job_parameters, each.variables) for each in configs])
    return not (
        config.model_scale != "tiny"
        or config.looks_for_hang
        or config.ailment
        or (config.signature and config.signature.outcome)
        or config.max_slowdown is not None
        or config.max_memory is not None
        or config.repeats > 1
        or _OUTSIDE_PATH.search(scenario.code + settings)
    )


def may_run_side_by_side(scenario: Scenario) -> bool:
    """Sides that met would be judged by each other's work."""
    return (
        may_have_company(scenario)
        and can_be_alive_together(scenario)
        and not scenario.is_timed_by_wall
        and not _REACHES_OUT.search(scenario.code)
    )


@dataclass
class Experience:
    """What the runs that were alone have shown of each bug."""

    _peaks: dict[tuple[str, str], int] = field(default_factory=dict)
    _failures: set[Hashable] = field(default_factory=set)

    def learn(self, scenario: Scenario, side: Side, run: Judgement, peak_gpu_bytes: int | None) -> None:
        self._failures.add(_failure(scenario, side, run))
        if peak_gpu_bytes is not None:
            key = scenario.bug, side.name  # a side that crashes early says nothing of one that goes on
            self._peaks[key] = max(peak_gpu_bytes, self._peaks.get(key, 0))

    def gpu_bytes_needed(self, scenario: Scenario, side: Side) -> float:
        return max(_MARGIN * self._peaks.get((scenario.bug, side.name), math.inf), _LEAST_BYTES)

    def believes(self, scenario: Scenario, side: Side, run: Judgement) -> bool:
        """Of a run that had company. Either doubt is settled so that it cannot make a side `fixed`.

        A fix's failure counts, as it may be rare and not come again. That of `before` must be known.
        """
        said = [run.error.message if run.error else "", *(check.detail for check in run.failed_checks)]
        if run.outcome == "oom" or any(map(_SCARCITY.search, said)):
            return False
        if run.outcome == "pass" or side.name != BEFORE:
            return True
        is_stated = run.reproduced and scenario.config.signature is not None
        return is_stated or _failure(scenario, side, run) in self._failures


def _failure(scenario: Scenario, side: Side, run: Judgement) -> Hashable:
    """Without the message, which holds sizes that differ from cell to cell."""
    raised = run.error and (run.error.type, run.error.frames[-1:] or run.error.message)
    return scenario.bug, side.name, run.outcome, raised, tuple(check.name for check in run.failed_checks)
