"""Which runs may go on at the same time, and when such a run is believed."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from harness.execution.ports import named_ports
from harness.model import Judgement, Scenario, Side

_MARGIN = 2  # cells differ, and a peak can fall between two looks
_LEAST_BYTES = 1 << 30  # a CUDA context alone takes half of this
_SCARCITY = re.compile(r"(?i)memory|alloc|cublas|cudnn|cusolver|nccl|busy|in use|unavailable|timed? ?out")
_OUTSIDE_PATH = re.compile(r"""[\s"'=]/\w|__file__|argv\[0\]|sys\.path\[0\]""")


def can_be_alive_together(scenario: Scenario) -> bool:
    """Commands share a view of the user's folder, and a port can be held only once."""
    return not (scenario.config.uses_shell or named_ports(scenario.config, scenario.code).fixed)


def may_share_a_gpu(scenario: Scenario) -> bool:
    """It is small, and its verdict does not depend on time or memory."""
    config = scenario.config
    is_about_resources = (
        config.looks_for_hang or config.ailment or (config.signature and config.signature.outcome)
    )
    is_gated = scenario.timing_budget == math.inf or config.max_memory is not None
    return config.model_scale == "tiny" and not (is_about_resources or is_gated)


def may_run_side_by_side(scenario: Scenario) -> bool:
    """Each side has folders of its own, but they could meet in a file that lies outside them."""
    configs = [scenario.config_of(side, control) for side in scenario.sides for control in (False, True)]
    settings = repr([(config.job_parameters, config.variables) for config in configs])
    return (
        may_share_a_gpu(scenario)
        and can_be_alive_together(scenario)
        and not scenario.is_timed_by_wall
        and not _OUTSIDE_PATH.search(scenario.code + settings)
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
        """Of a run that had company. A failure that the others caused would make any side look like a fix."""
        if run.outcome == "pass":
            return True
        said = [str(run.error), *(check.detail for check in run.failed_checks)]
        if run.outcome not in ("crash", "wrong") or any(map(_SCARCITY.search, said)):
            return False
        is_stated = run.reproduced and scenario.config.signature is not None
        is_known_mask = run.outcome == "wrong" and side.expect == "masked"
        return is_stated or is_known_mask or _failure(scenario, side, run) in self._failures


def _failure(scenario: Scenario, side: Side, run: Judgement) -> Hashable:
    """Without the message, which holds sizes that differ from cell to cell."""
    raised = run.error and (run.error.type, run.error.frames[-1:] or run.error.message)
    return scenario.bug, side.name, run.outcome, raised, tuple(check.name for check in run.failed_checks)
