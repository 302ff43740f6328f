"""Integer programs over variables between 0 and 1, solved by HiGHS within a time limit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loco_ray.logic.deadline import Deadline
from loco_ray.process.background import in_background
from loco_ray.records import Limits

SETTLED = 1e6
"""The log-odds, or the gain, of a value that nothing may overrule."""

# HiGHS stops within 1e-6 of the optimum, which would hide the smallest gains that mean something.
_SCALE = 1000


class Found(NamedTuple):
    values: np.ndarray | None
    """The best so far, if any."""
    is_optimal: bool


def maximise(gains: np.ndarray, constraint: Any, is_whole: np.ndarray, limits: Limits) -> Found:
    """Which variables are 1 where the gains are greatest, under a `LinearConstraint`."""
    from scipy.optimize import Bounds, milp  # It is slow to import.

    is_free = np.abs(gains) < SETTLED
    with Deadline("Searching for the best answers", limits).reporting():
        solve = partial(
            milp,
            -_SCALE * gains * is_free,
            constraints=constraint,
            integrality=is_whole,
            bounds=Bounds(gains >= SETTLED, gains > -SETTLED),
            options={"mip_rel_gap": 0, "time_limit": limits.seconds},
        )
        result = in_background(solve).result()  # So that this thread can take a signal meanwhile.
    return Found(None if result.x is None else result.x > 0.5, result.success)
