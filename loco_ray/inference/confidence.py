"""Turns a model's own probability of an item's labels, which is far too sure, into how often such labels are right."""

from typing import NamedTuple

import numpy as np

from loco_ray.config.migrate import migrated_calibration
from loco_ray.errors import located
from loco_ray.io.files import read_json, require_format, write_json
from loco_ray.io.storage import Location

FILE_NAME = "confidence.json"
FORMAT_VERSION = 2
FEWEST_ITEMS = 20
ONLY_RANKS = (
    "This model's confidence was not measured on labels. It ranks the rows, and may be far from how often they are "
    "right. A job with 20 or more labelled validation items measures it."
)
_SUPPORT_WEIGHT = 0.5
_WEAKEST_SHARE, _HIGHEST_FLOOR, _FALL_BELOW_FLOOR = 0.1, 1.0, 0.7


class Evidence(NamedTuple):
    """Each array has a number for each item."""

    log_probability: np.ndarray
    """Of its labels, given the rules. If they demand a class, this can be high for a text that has none."""
    support: np.ndarray
    """The model's own log-odds for the weakest of its labels. NaN where that says nothing, as with no label."""

    def score(self, support_weight: float) -> np.ndarray:
        capped = self.log_probability.clip(max=-1e-12)
        log_odds = capped - np.log(-np.expm1(capped))
        return log_odds + support_weight * np.where(np.isnan(self.support), log_odds, self.support)


class Calibration(NamedTuple):
    """Platt's scaling: a line in the log-odds."""

    slope: float
    intercept: float
    support_weight: float = 0.0
    floor: float | None = None
    """Few items of the job's own had less support. Below it, a text probably has no class, and confidence falls."""
    is_measured: bool = True
    """False where no label went into it."""

    def log_confidence(self, evidence: Evidence) -> np.ndarray:
        line = -np.logaddexp(0, -self.slope * evidence.score(self.support_weight) - self.intercept)
        return line if self.floor is None else line + _FALL_BELOW_FLOOR * np.fmin(evidence.support - self.floor, 0)

    def store(self, folder: Location) -> None:
        write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, **self._asdict()})


UNTUNED_HEAD = Calibration(0.08, 0.36, support_weight=2.9, is_measured=False)
"""As fitted for all-MiniLM-L6-v2, on the validation splits of HWU64 and GoEmotions at each of their levels."""


def calibrate(evidence: Evidence, is_right: np.ndarray) -> Calibration:
    """The calibration that best predicts which items are right.

    The targets stop short of 0 and 1, so that a few items that are all right do not promise certainty.
    """
    right, wrong = is_right.sum(), (~is_right).sum()
    return _fitted(evidence, np.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2)))


def calibrate_by_rank(evidence: Evidence, chances: np.ndarray) -> Calibration:
    """A calibration for items with no labels: the surest gets the highest of the `chances`, and so on down."""
    return _fitted(evidence, np.sort(chances)[evidence.score(_SUPPORT_WEIGHT).argsort().argsort()])


def stored_calibration(folder: Location) -> Calibration | None:
    if not (path := folder / FILE_NAME).exists():
        return None
    document = migrated_calibration(require_format(path, read_json(path), FORMAT_VERSION))
    try:
        slope, intercept, weight = (float(document[key]) for key in ("slope", "intercept", "support_weight"))
        floor = None if document["floor"] is None else float(document["floor"])
    except (KeyError, TypeError, ValueError):
        raise located(path, None, "is damaged: it lacks a slope or an intercept.") from None
    return Calibration(slope, intercept, weight, floor, bool(document["is_measured"]))


def _fitted(evidence: Evidence, targets: np.ndarray) -> Calibration:
    from scipy.optimize import minimize  # Slow to import, and predicting never needs it.

    supports = evidence.support[~np.isnan(evidence.support)]
    floor = min(float(np.quantile(supports, _WEAKEST_SHARE)), _HIGHEST_FLOOR) if len(supports) else None

    def loss(line: np.ndarray) -> float:
        log_right = Calibration(line[0], line[1], _SUPPORT_WEIGHT, floor).log_confidence(evidence).clip(max=-1e-12)
        return -(targets * log_right + (1 - targets) * np.log(-np.expm1(log_right))).mean()

    slope, intercept = minimize(loss, [0.0, 0.0], bounds=[(0, None), (None, None)]).x.tolist()
    return Calibration(slope, intercept, _SUPPORT_WEIGHT, floor)
