"""Integer programs over variables between 0 and 1, solved by HiGHS within a time limit."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from loco_ray.logic.deadline import Deadline
from loco_ray.records import Limits

# HiGHS stops within 1e-6 of the optimum, which would hide the smallest gains that mean something.
_SCALE = 1000


class Found(NamedTuple):
    values: np.ndarray | None
    """The best so far, if any."""
    is_optimal: bool


def maximise(gains: np.ndarray, constraint: LinearConstraint, is_whole: np.ndarray, limits: Limits) -> Found:
    """Which variables are 1 where the gains are greatest."""
    with Deadline("Searching for the best answers", limits).reporting():
        result = milp(
            -_SCALE * gains,
            constraints=constraint,
            integrality=is_whole,
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0, "time_limit": limits.seconds},
        )
    return Found(None if result.x is None else result.x > 0.5, result.success)
