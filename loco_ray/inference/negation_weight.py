"""How much the negated sentence counts for `exact`: its estimate, and the file in which a run or an export keeps it."""

import numpy as np

from loco_ray.data.tables import Beliefs, log_odds_of
from loco_ray.errors import located
from loco_ray.io.files import read_json, require_format, write_json
from loco_ray.io.storage import Location

FILE_NAME = "correction.json"
FORMAT_VERSION = 1
FULL = 1.0

_FEWEST_PAIRS = 50
_MIRRORING_CORRELATION = -0.25
_ECHOING_CORRELATION = 0.8
_LIKE_VARIANCE = 0.5  # The two sentences' variances differ by this much by chance, in a small sample.
_DECISIVE_SPREAD = 1.0  # In log-odds. Models that guess have 0.2 to 0.7, and those that know something 1.5 or more.
_CLEAR_LEAN = 0.5


def estimate_negation_weight(log_odds: np.ndarray, negated_log_odds: np.ndarray) -> float:
    """The weight, from 0 to 1, that the negated sentences deserve, judged with no labels. NaN marks a missing one.

    Subtracting a negation's log-odds cancels a lean that both sentences share. It harms where the model reads the
    statement well and its negation badly.
    """
    paired = np.isfinite(log_odds) & np.isfinite(negated_log_odds)
    affirmed, negated = log_odds[paired], negated_log_odds[paired]
    if len(affirmed) < _FEWEST_PAIRS or np.isclose([affirmed.std(), negated.std()], 0).any():
        return FULL
    correlation = np.corrcoef(affirmed, negated)[0, 1]
    if correlation <= _MIRRORING_CORRELATION:
        # The negation is understood, and counts by how much of the statement's variance it has.
        share = float(negated.var() / affirmed.var())
        return FULL if share >= _LIKE_VARIANCE else round(share, 2)
    only_guesses = affirmed.std() < _DECISIVE_SPREAD
    leans_to_yes = min(affirmed.mean(), negated.mean()) > _CLEAR_LEAN and correlation < _ECHOING_CORRELATION
    return FULL if only_guesses or leans_to_yes else 0.0


def store_negation_weight(folder: Location, weight: float) -> None:
    write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, "negation_weight": weight})


def stored_negation_weight(folder: Location) -> float:
    if not (path := folder / FILE_NAME).exists():
        return FULL
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        return float(document["negation_weight"])
    except (KeyError, TypeError, ValueError):
        raise located(path, None, "is damaged: it lacks a negation_weight.") from None


def weight_for(beliefs: Beliefs, given: float | None) -> float:
    """The negation's weight: the one that is given, or else the one that these beliefs suggest."""
    if given is not None:
        return given
    if np.isnan(beliefs.p_negated).all():
        return FULL
    return estimate_negation_weight(log_odds_of(beliefs.p), log_odds_of(beliefs.p_negated))


def evidence_of(beliefs: Beliefs, negation_weight: float) -> np.ndarray:
    """The log-odds that each belief is weighed by: its sentence's, less those of the negated sentence."""
    return log_odds_of(beliefs.p) - negation_weight * np.nan_to_num(log_odds_of(beliefs.p_negated))
