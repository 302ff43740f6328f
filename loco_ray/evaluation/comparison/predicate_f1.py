"""Paired bootstrap intervals for each predicate's F1, and for their mean, which is no ratio of two sums."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from loco_ray.evaluation.comparison import bootstrap
from loco_ray.evaluation.comparison.bootstrap import Difference, ratios

Outcomes = Mapping[str, Mapping[str, list[int]]]
"""By predicate, then by outcome, the places of the units that have it."""

_TERMS = {"tp": (2, 2), "fp": (0, 1), "fn": (0, 1)}
"""What each outcome adds to the numerator and the denominator of F1."""


class Compared(NamedTuple):
    values: np.ndarray
    """For each run. NaN where it is undefined."""
    differences: list[Difference]
    """For each run after the first."""


def compare_predicates(runs: Sequence[Outcomes], fixed: Sequence[bool]) -> tuple[Compared, dict[str, Compared]]:
    """Macro F1, and each predicate's F1. The draws are those of `paired_differences`."""
    names = sorted(set().union(*runs))
    terms = [_terms(run, names, len(fixed)) for run in runs]
    always = np.array(fixed, float)
    drawn = np.flatnonzero(always == 0)

    def scores(run: Any, draw: np.ndarray) -> np.ndarray:
        weights = np.bincount(draw, minlength=len(always)) + always
        each = ratios((run @ weights).reshape(-1, 2))
        return np.append(np.nanmean(each), each)

    with warnings.catch_warnings(action="ignore"):  # Of scores that are undefined, which are left out.
        values = np.array([scores(run, drawn) for run in terms])
        ends = np.full((len(runs) - 1, 2, 1 + len(names)), np.nan)
        for number, run in enumerate(terms[1:] if len(drawn) > 1 else []):
            rng = np.random.default_rng(bootstrap.SEED)
            resampled = np.empty((1 + len(names), bootstrap.RESAMPLES), np.float32)
            for column in resampled.T:
                draw = drawn[rng.integers(len(drawn), size=len(drawn))]
                column[:] = scores(run, draw) - scores(terms[0], draw)
            tail = (1 - bootstrap.CONFIDENCE) / 2
            ends[number] = np.nanquantile(resampled, [tail, 1 - tail], axis=1)
    macro, *each = (_compared(values[:, score], ends[..., score]) for score in range(1 + len(names)))
    return macro, dict(zip(names, each, strict=True))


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


def _compared(values: np.ndarray, ends: np.ndarray) -> Compared:
    differences = []
    for value, (low, high) in zip(values[1:] - values[0], ends, strict=True):
        differences.append(Difference(*(None if np.isnan(part) else float(part) for part in (value, low, high))))
    return Compared(values, differences)
