"""Paired bootstrap intervals for metrics that are a ratio of two sums."""

import warnings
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
    from scipy.stats import bootstrap

    always = np.array(fixed, bool)
    drawn = counts[~always].astype(float)
    constant = counts[always].sum(axis=0)
    units = np.arange(len(drawn))

    def differences(draw: np.ndarray) -> np.ndarray:
        values = ratios(np.tensordot(np.bincount(draw, minlength=len(units)), drawn, 1) + constant)
        return values[1:] - values[0]

    parts = np.full((*constant[1:].shape[:2], 3), np.nan)
    parts[..., 0] = differences(units)
    if len(units) > 1 and parts.size:  # One unit shows nothing of how units vary.
        with warnings.catch_warnings(action="ignore"):  # Of draws where a metric is undefined, which are left out.
            rng = np.random.default_rng(SEED)
            result = bootstrap([units], differences, n_resamples=RESAMPLES, batch=50, method="percentile", rng=rng)
            ends = np.nanquantile(result.bootstrap_distribution, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=-1)
        parts[..., 1], parts[..., 2] = ends
    return [[Difference(*(None if np.isnan(x) else float(x) for x in metric)) for metric in run] for run in parts]
