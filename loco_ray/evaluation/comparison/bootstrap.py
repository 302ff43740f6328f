"""Paired bootstrap intervals: every run is measured on the same draws of units. A `fixed` unit is in each, once."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loco_ray.data.tables import with_gaps

RESAMPLES, SEED, CONFIDENCE = 5000, 0, 0.95

Outcomes = Mapping[str, Mapping[str, list[int]]]
"""By predicate, then by outcome, the places of the units that have it."""

_TERMS = {"tp": (2, 2), "fp": (0, 1), "fn": (0, 1)}
"""What each outcome adds to the numerator and the denominator of F1."""


class Difference(NamedTuple):
    """A run's value less the reference's. Each part is None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None


class Compared(NamedTuple):
    values: np.ndarray
    """For each run. NaN where it is undefined."""
    differences: list[Difference]
    """For each run after the first."""


def ratios(totals: np.ndarray) -> np.ndarray:
    """[..., 2] numerators and denominators to [...] values, NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        return totals[..., 0] / totals[..., 1]


def compare_ratios(counts: np.ndarray, fixed: Sequence[bool]) -> list[Compared]:
    """The runs compared on each metric that is a ratio of two sums. `counts` is [units, runs, metrics, 2]."""
    runs = list(np.ascontiguousarray(counts.swapaxes(0, 1), float))
    return _compare(lambda run, weights: ratios(np.tensordot(weights, run, 1)), runs, fixed, np.float64)


def compare_predicates(runs: Sequence[Outcomes], fixed: Sequence[bool]) -> tuple[Compared, dict[str, Compared]]:
    """The runs compared on macro F1, and on each predicate's F1."""

    def scores(terms: Any, weights: np.ndarray) -> np.ndarray:
        each = ratios((terms @ weights).reshape(-1, 2))
        return np.append(np.nanmean(each), each)

    names = sorted(set().union(*runs))
    # Single precision, since a large taxonomy has thousands of scores in each draw.
    macro, *each = _compare(scores, [_terms(run, names, len(fixed)) for run in runs], fixed, np.float32)
    return macro, dict(zip(names, each, strict=True))


def _compare(
    scores: Callable[[Any, np.ndarray], np.ndarray], runs: Sequence[Any], fixed: Sequence[bool], dtype: type
) -> list[Compared]:
    """The runs compared on each score. `scores` takes a run, and how often each unit is drawn."""
    from scipy.stats import bootstrap

    always = np.array(fixed, float)
    units = np.flatnonzero(always == 0)

    def differences(run: Any, draw: np.ndarray) -> np.ndarray:
        weights = np.bincount(draw, minlength=len(always)) + always
        return (scores(run, weights) - scores(runs[0], weights)).astype(dtype)

    with warnings.catch_warnings(action="ignore"):  # Of scores that are undefined, which are left out.
        values = np.array([scores(run, np.ones(len(always))) for run in runs])
        parts = np.full((values.shape[1], len(runs) - 1, len(Difference._fields)), np.nan)
        parts[..., 0] = (values[1:] - values[0]).T
        for number, run in enumerate(runs[1:] if len(units) > 1 else []):  # One unit shows nothing of how units vary.
            rng, statistic = np.random.default_rng(SEED), partial(differences, run)
            drawn = bootstrap([units], statistic, n_resamples=RESAMPLES, batch=50, method="percentile", rng=rng)
            tail = (1 - CONFIDENCE) / 2
            parts[:, number, 1:] = np.nanquantile(drawn.bootstrap_distribution, [tail, 1 - tail], axis=-1).T
    return [
        Compared(own, [Difference(*with_gaps(each)) for each in gaps])
        for own, gaps in zip(values.T, parts, strict=True)
    ]


def _terms(outcomes: Outcomes, names: list[str], units: int) -> Any:
    """A sparse [2 * predicates, units] matrix: each predicate's numerator, then its denominator."""
    from scipy.sparse import csr_array

    rows: list[int] = []
    columns: list[int] = []
    amounts: list[int] = []
    for number, name in enumerate(names):
        for outcome, pair in _TERMS.items():
            places = outcomes[name][outcome] if name in outcomes else []
            for row, amount in enumerate(pair, 2 * number):
                if amount:
                    rows += [row] * len(places)
                    columns += places
                    amounts += [amount] * len(places)
    return csr_array((amounts, (rows, columns)), (2 * len(names), units), float)
