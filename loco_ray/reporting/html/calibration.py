"""Whether a model's probabilities mean what they say."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from loco_ray.data.tables import ABSTAINED, UNANSWERED, Beliefs
from loco_ray.evaluation.answers import NEITHER

_BINS = 10


class Bin(NamedTuple):
    probability: float
    true_share: float
    size: int


class Calibration(NamedTuple):
    bins: list[Bin]
    error: float
    """The expected calibration error: the mean gap between the two, over statements."""


def calibration(beliefs: Beliefs, truth: np.ndarray) -> Calibration | None:
    """A corrected answer goes by its posterior. Where it has none, `p` is no longer what the answer rests on."""
    p = np.where(beliefs.answer == UNANSWERED, beliefs.p, beliefs.posterior)
    counted = (truth != NEITHER) & (beliefs.answer != ABSTAINED) & ~np.isnan(p)
    p, truth = p[counted], truth[counted]
    numbers = np.minimum((p * _BINS).astype(int), _BINS - 1)
    members = [numbers == number for number in np.unique(numbers)]
    bins = [Bin(float(p[some].mean()), float(truth[some].mean()), int(some.sum())) for some in members]
    if not bins:
        return None
    return Calibration(bins, fmean([abs(b.probability - b.true_share) for b in bins], [b.size for b in bins]))
