"""How often a state must pass before a bug that shows only at times is believed to be absent."""

import math
from itertools import count


def chance_of_passing(runs: int, failures: int, passes: int) -> float:
    """That a state with the bug passes this often in a row, if such states failed and passed as given.

    The bug's rate is not known exactly, so this is the mean over all rates (Laplace's rule of succession).
    """
    return math.prod((passes + 1 + run) / (failures + passes + 2 + run) for run in range(runs))


def runs_to_rule_out(chance: float, failures: int, passes: int) -> int:
    return next(runs for runs in count(1) if chance_of_passing(runs, failures, passes) <= chance)
