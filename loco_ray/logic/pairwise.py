"""Weighted MaxSAT over implications between two variables, as an integer program.

RC2 takes minutes on thirty variables when nearly every pair has a clause with a weight of its own.
"""

import numpy as np
from scipy.optimize import LinearConstraint
from scipy.sparse import coo_array

from loco_ray.logic.programs import maximise
from loco_ray.progress import warn
from loco_ray.records import Limits


def best_values(gains: np.ndarray, implies: np.ndarray, excludes: np.ndarray, limits: Limits) -> np.ndarray:
    """Maximise the gains of the true variables, less `implies[i, j]` for i & ~j and `excludes[i, j]` for i & j."""
    excludes = np.triu(excludes + excludes.T, 1)
    pairs = np.concatenate([np.argwhere(implies > 0), np.argwhere(excludes > 0)])
    costs = np.concatenate([implies[implies > 0], excludes[excludes > 0]])
    if not len(costs):
        return gains > 0
    # A slack for each clause, which is 1 where it is broken: i - j <= slack, or i + j - 1 <= slack.
    is_exclusion, clauses = np.arange(len(costs)) >= (implies > 0).sum(), np.arange(len(costs))
    ones = np.ones(len(costs))
    rows, columns = np.tile(clauses, 3), np.concatenate([*pairs.T, len(gains) + clauses])
    matrix = coo_array((np.concatenate([ones, np.where(is_exclusion, 1, -1), -ones]), (rows, columns)))
    is_whole = np.concatenate([np.ones(len(gains)), 0 * ones])
    found = maximise(np.concatenate([gains, -costs]), LinearConstraint(matrix, ub=is_exclusion), is_whole, limits)
    if not found.is_optimal:
        warn(
            f"MaxSAT reached the time limit of {limits.seconds:g} s on a batch of {len(gains)} answers, so they may "
            "not be the best. Raise compiler.seconds."
        )
    return gains > 0 if found.values is None else found.values[: len(gains)]
