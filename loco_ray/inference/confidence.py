"""Turns a model's own probability of an item's labels, which is far too sure, into how often such labels are right."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from loco_ray.errors import located
from loco_ray.io.files import read_json, require_format, write_json
from loco_ray.io.storage import Location

FILE_NAME = "confidence.json"
FORMAT_VERSION = 1
FEWEST_ITEMS = 20


class Calibration(NamedTuple):
    """Platt's scaling: a line in the log-odds."""

    slope: float
    intercept: float

    def __call__(self, log_probability: np.ndarray) -> np.ndarray:
        return expit(self.slope * _log_odds(log_probability) + self.intercept)

    def store(self, folder: Location) -> None:
        write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, **self._asdict()})


def calibrate(log_probability: np.ndarray, is_right: np.ndarray) -> Calibration:
    """The targets stop short of 0 and 1, so that a few items that are all right do not promise certainty."""
    right, wrong = is_right.sum(), (~is_right).sum()
    targets = np.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2))
    inputs = _log_odds(log_probability)

    def loss(line: np.ndarray) -> float:
        fitted = line[0] * inputs + line[1]
        return -(targets * log_expit(fitted) + (1 - targets) * log_expit(-fitted)).mean()

    return Calibration(*minimize(loss, [0.0, 0.0], bounds=[(0, None), (None, None)]).x.tolist())


def stored_calibration(folder: Location) -> Calibration | None:
    if not (path := folder / FILE_NAME).exists():
        return None
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        return Calibration(float(document["slope"]), float(document["intercept"]))
    except (KeyError, TypeError, ValueError):
        raise located(path, None, "is damaged: it lacks a slope or an intercept.") from None


def _log_odds(log_probability: np.ndarray) -> np.ndarray:
    capped = log_probability.clip(max=-1e-12)
    return capped - np.log(-np.expm1(capped))
