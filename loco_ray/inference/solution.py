"""The answers to a table's rows, as its blocks are solved one after another."""

import numpy as np

from loco_ray.data.tables import Beliefs, probability_of
from loco_ray.inference.negation_weight import evidence_of
from loco_ray.inference.reasons import MAY_NOT_BE_BEST
from loco_ray.io.coded import Coded
from loco_ray.logic.inference import log_of_likelier
from loco_ray.logic.programs import SETTLED

TIE_BREAK = 1e-6
"""The log-odds that keep the model's own answer where its evidence is even."""


class Solution:
    """Each array has an entry for each row. Until its block is solved, a row stands as if no rule spoke of it."""

    def __init__(self, beliefs: Beliefs, negation_weight: float, explains: bool) -> None:
        self.explains = explains
        """Whether reasons and posteriors are wanted. They take longer than the answers."""
        self.own = beliefs.p > 0.5
        log_odds = evidence_of(beliefs, negation_weight)
        weights = np.where(beliefs.known, SETTLED, np.where(np.abs(log_odds) < TIE_BREAK, TIE_BREAK, 0))
        self.evidence = np.where(weights > 0, np.where(self.own, weights, -weights), log_odds)
        self.answers = self.evidence > 0
        self.posteriors = probability_of(self.evidence)
        """NaN where the solver gives none."""
        self.log_shares = log_of_likelier(self.evidence)
        """Summed over all the rows of an item: the log probability that its answers are right together."""
        self._reasons = {"": 0}
        self._reason_codes = np.zeros(len(beliefs), np.int32)

    def overruled(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows the rules turned against both the evidence and the model's own answer."""
        answers = self.answers[rows]
        return (answers != (self.evidence[rows] > 0)) & (answers != self.own[rows])

    def give_reasons(self, rows: np.ndarray | list[int], reasons: list[str], is_optimal: bool = True) -> None:
        if not is_optimal:
            reasons = [f"{MAY_NOT_BE_BEST} {reason}".strip() for reason in reasons]
        self._reason_codes[rows] = [self._reasons.setdefault(reason, len(self._reasons)) for reason in reasons]

    def share_out_one_by_one(self, rows: np.ndarray) -> None:
        """Takes each of these rows' shares from its posterior, or with none, from its own evidence."""
        p = np.where(np.isnan(self.posteriors[rows]), probability_of(self.evidence[rows]), self.posteriors[rows])
        with np.errstate(divide="ignore"):
            self.log_shares[rows] = np.log(np.where(self.answers[rows], p, 1 - p))

    @property
    def reasons(self) -> Coded:
        return Coded(list(self._reasons), self._reason_codes)
