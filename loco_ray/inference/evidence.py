"""The log-odds that a belief is weighed by: its sentence's, less those of the negated sentence."""

import numpy as np

from loco_ray.data.tables import Beliefs, log_odds_of
from loco_ray.inference.negation_weight import FULL, estimate_negation_weight


def weight_for(beliefs: Beliefs, given: float | None) -> float:
    """The negation's weight: the one that is given, or else the one that these beliefs suggest."""
    if given is not None:
        return given
    if np.isnan(beliefs.p_negated).all():
        return FULL
    return estimate_negation_weight(log_odds_of(beliefs.p), log_odds_of(beliefs.p_negated))


def evidence_of(beliefs: Beliefs, negation_weight: float) -> np.ndarray:
    return log_odds_of(beliefs.p) - negation_weight * np.nan_to_num(log_odds_of(beliefs.p_negated))
