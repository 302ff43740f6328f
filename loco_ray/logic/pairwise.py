"""Weighted MaxSAT over implications between two variables, as an integer program.

RC2 takes minutes on thirty variables when nearly every pair has a clause with a weight of its own.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array


def best_values(gains: np.ndarray, implies: np.ndarray, excludes: np.ndarray) -> np.ndarray:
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
    solution = milp(
        np.concatenate([-gains, costs]),
        constraints=LinearConstraint(matrix, ub=is_exclusion),
        integrality=np.concatenate([np.ones(len(gains)), 0 * ones]),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return solution.x[: len(gains)] > 0.5
