"""Weighted MaxSAT as an integer program: for formulas that have no circuit, and for clauses on two variables.

A core-guided solver takes minutes on a few hundred variables when each, or each clause, has a weight of its own.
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
from loco_ray.progress import warn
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


def literal_sums(literals: np.ndarray, lengths: Any, width: int) -> tuple[coo_array, np.ndarray]:
    """A row for each run of literals, of these `lengths`, and the value that the row has where just one is true.

    A literal counts x, or 1 - x if it is negative.
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)
    matrix = coo_array((np.sign(literals), (rows, np.abs(literals) - 1)), shape=(len(lengths), width))
    return matrix, 1 - np.bincount(rows, literals < 0, len(lengths))


def _inequalities(clauses: list[list[int]], groups: list[list[int]], width: int) -> LinearConstraint:
    """The constraint that each clause adds up to 1 or more, and each group to 1 or less."""
    sums = clauses + groups
    literals = np.array([literal for each in sums for literal in each], int)
    matrix, bound = literal_sums(literals, list(map(len, sums)), width)
    is_clause = np.arange(len(sums)) < len(clauses)
    return LinearConstraint(matrix.tocsc(), np.where(is_clause, bound, -np.inf), np.where(is_clause, np.inf, bound))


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
