"""One score for each name over all groups, fitted to the verdicts as they were given."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, hstack
from scipy.sparse.linalg import lsqr

from loco_ray.data.verdicts import Verdicts
from loco_ray.io.coded import numbered
from loco_ray.logic.bradley_terry import differences, fitted_strengths
from loco_ray.logic.orders import cluster_numbers
from loco_ray.progress import warn

RESAMPLES = 200
DECIMALS = 6
_FEWEST_FOR_OWN_LEAN = 30
"""Verdicts. Judges with fewer share one lean."""


def standings(verdicts: Verdicts) -> list[dict[str, Any]]:
    """A row for each name, from the top down. `low` and `high` hold 95% of its scores in redrawn groups."""
    if not len(verdicts.share):
        return []
    names, (first, second) = verdicts.names.values, verdicts.names.codes.reshape(2, -1)
    size = len(names)
    if (parts := cluster_numbers(size, first, second).max() + 1) > 1:
        warn(f"the verdicts fall into {parts:,} sets of entities that never met. Compare scores only within a set.")
    counts = np.bincount(verdicts.judge.codes)[verdicts.judge.codes]
    lean = np.where(counts >= _FEWEST_FOR_OWN_LEAN, verdicts.judge.codes.astype(int) + 2, 1) * verdicts.is_ordered
    cells, cell = numbered(first, second, lean)
    design = _with_leans(differences(size, first[cells], second[cells]), lean[cells])

    def fit(weights: np.ndarray, **options: Any) -> np.ndarray:
        wins, games = np.bincount(cell, weights * verdicts.share), np.bincount(cell, weights)
        return fitted_strengths(design, wins, games, **options)

    fitted = fit(np.ones(len(cell)))
    scores = fitted[:size].round(DECIMALS) + 0.0
    unit, random = _units(verdicts, scores[first], scores[second]), np.random.default_rng(0)
    units, drawn = unit.max() + 1, np.full((RESAMPLES + 1, size), scores)
    for again in drawn[1:]:
        weights = np.bincount(random.integers(units, size=units), minlength=units)[unit]
        played = np.bincount(first, weights, size) + np.bincount(second, weights, size)
        again[:] = np.where(played, fit(weights, start=fitted, tolerance=1e-3)[:size], np.nan)
    low, high = np.nanquantile(drawn, [0.025, 0.975], axis=0).round(3)
    ranks = np.searchsorted(np.sort(-scores), -scores) + 1
    columns = (ranks, scores, np.minimum(low, scores), np.maximum(high, scores))
    rows = zip(names, *(column.tolist() for column in columns), strict=True)
    keys = ("subject", "rank", "score", "low", "high")
    return [dict(zip(keys, row, strict=True)) for row in sorted(rows, key=lambda row: (row[1], row[0]))]


def _with_leans(design: csr_array, lean: np.ndarray) -> csr_array:
    """The design with a column for each judge's lean to the first place. A `lean` of 0 is none.

    If the places follow from the entities, as when a baseline is always first, no lean can be told from strength.
    """
    rows = np.flatnonzero(lean)
    if not len(rows) or lsqr(design[rows], np.ones(len(rows)), atol=1e-10, btol=1e-10)[3] < 1e-3:
        return design
    leans = coo_array((np.ones(len(rows)), (rows, lean[rows])), (len(lean), lean.max() + 1))
    return hstack([design, leans], format="csr")


def _units(verdicts: Verdicts, first_scores: np.ndarray, second_scores: np.ndarray) -> np.ndarray:
    """What each verdict is drawn with: its group, or if there is just one, nothing.

    They are numbered by what they hold, so that neither the order of the rows nor a name changes a draw.
    """
    group = verdicts.keys.group
    unit = group.codes if len(group.values) > 1 else np.arange(len(group))
    marks = np.sin(first_scores + np.pi * second_scores + np.e * verdicts.share + 1)
    return np.argsort(np.argsort(np.bincount(unit, marks).round(9), kind="stable"))[unit]
