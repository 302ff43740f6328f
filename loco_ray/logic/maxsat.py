"""The most probable assignment under formulas that have no circuit: weighted MaxSAT, as an integer program.

A core-guided solver takes minutes on a few hundred variables when each has a weight of its own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint
from scipy.sparse import coo_array

from loco_ray.logic.cnf import Encoder
from loco_ray.logic.formula import Formula
from loco_ray.logic.programs import SETTLED, maximise
from loco_ray.logic.sat import Theory
from loco_ray.records import Limits


class MaxSat:
    """Threads may share it."""

    def __init__(self, formula: Formula, variables: Sequence[Any], limits: Limits) -> None:
        self._variables = variables
        self._limits = limits
        self._theory = Theory([formula], limits)
        encoder = Encoder()
        for variable in variables:  # They take the first columns.
            encoder.literal(variable)
        clauses, groups = encoder.constraints(formula)
        self._width = encoder.count
        self._constraint = _inequalities(clauses + encoder.definitions, groups, encoder.count)

    def best(self, columns: np.ndarray, log_odds: np.ndarray) -> tuple[np.ndarray, bool]:
        """Values for the variables at `columns` that let the formula hold, and whether none have greater log-odds."""
        names = [self._variables[column] for column in columns]
        surest_first = np.argsort(-np.abs(log_odds), kind="stable")[: np.count_nonzero(log_odds)]
        preferred = {names[index]: bool(log_odds[index] > 0) for index in surest_first}
        settled = {name: bool(odds > 0) for name, odds in zip(names, log_odds, strict=True) if abs(odds) >= SETTLED}
        is_possible = self._theory.allows(settled)
        near = self._theory.near(preferred, settled if is_possible else {})
        near = dict.fromkeys(names, False) | preferred | near
        fallback = np.array([near[name] for name in names])
        if not is_possible or preferred.items() <= near.items():
            return fallback, True
        gains = np.zeros(self._width)
        gains[columns] = log_odds
        found = maximise(gains, self._constraint, np.ones(self._width), self._limits)
        if found.values is None:
            return fallback, False
        return max(found.values[columns], fallback, key=log_odds.dot), found.is_optimal


def _inequalities(clauses: list[list[int]], groups: list[list[int]], width: int) -> LinearConstraint:
    """A literal counts x, or 1 - x if it is negative. A clause adds up to 1 or more, and a group to 1 or less."""
    sums = clauses + groups
    rows = np.repeat(np.arange(len(sums)), list(map(len, sums)))
    literals = np.array([literal for each in sums for literal in each], int)
    matrix = coo_array((np.sign(literals), (rows, np.abs(literals) - 1)), shape=(len(sums), width))
    bound = 1 - np.bincount(rows, literals < 0, len(sums))
    is_clause = np.arange(len(sums)) < len(clauses)
    return LinearConstraint(matrix.tocsc(), np.where(is_clause, bound, -np.inf), np.where(is_clause, np.inf, bound))
