"""Paired bootstrap intervals for metrics that are a ratio of two sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES, SEED, CONFIDENCE = 5000, 0, 0.95


class Difference(NamedTuple):
    """A run's value less the reference's. Each part is None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None


def ratios(totals: np.ndarray) -> np.ndarray:
    """[..., 2] numerators and denominators to [...] values, NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        return totals[..., 0] / totals[..., 1]


def paired_differences(counts: np.ndarray, fixed: Sequence[bool]) -> list[list[Difference]]:
    """For each run after the first, and each metric. `counts` is [units, runs, metrics, 2].

    Every run is measured on the same draw of units. A `fixed` unit is in every draw, once.
    """
    always = np.array(fixed, bool)
    drawn, constant = counts[~always].astype(float), counts[always].sum(axis=0)
    size, rng = len(drawn), np.random.default_rng(SEED)
    rows = drawn.reshape(size, constant.size)
    draws = RESAMPLES if size > 1 else 0  # One unit shows nothing of how units vary.
    totals = np.array([np.bincount(rng.integers(size, size=size), minlength=size) @ rows for _ in range(draws)])
    resampled, observed = ratios(totals.reshape(draws, *constant.shape) + constant), ratios(counts.sum(axis=0))
    return [
        [
            _difference(
                observed[run, metric] - observed[0, metric], resampled[:, run, metric] - resampled[:, 0, metric]
            )
            for metric in range(counts.shape[2])
        ]
        for run in range(1, counts.shape[1])
    ]


def _difference(observed: float, resampled: np.ndarray) -> Difference:
    if np.isnan(observed):
        return Difference(None, None, None)
    if not len(defined := resampled[~np.isnan(resampled)]):
        return Difference(float(observed), None, None)
    low, high = np.quantile(defined, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Difference(float(observed), low, high)
