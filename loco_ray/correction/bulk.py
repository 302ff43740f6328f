"""What the `exact` corrector makes of a large table of separate subjects, as array work."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np
from scipy.special import expit, xlogy

from loco_ray.config.correction import CorrectionConfig
from loco_ray.correction.parts import Part
from loco_ray.correction.reasons import NEGATION_OUTWEIGHS, too_doubtful
from loco_ray.correction.verdicts import TIE_BREAK
from loco_ray.evaluation.belief_columns import ABSTAINED, BeliefColumns, Coded
from loco_ray.records import LEAST_PROBABILITY

_PATTERNS_KEPT = 65_536


class BulkCorrection:
    def __init__(self, table: BeliefColumns, config: CorrectionConfig) -> None:
        """Until its part is solved, each belief stands as if no rule spoke of it."""
        self._table, self._config = table, config
        self._own = table.p > 0.5
        weight = config.negation_weight
        negated = table.p_negated if weight == 1 else expit(weight * _logit(table.p_negated))  # As `Belief` rounds it.
        log_odds = _logit(table.p) - np.nan_to_num(_logit(negated))
        self._evidence = np.where(log_odds == 0, np.where(self._own, TIE_BREAK, -TIE_BREAK), log_odds)
        self._answers, self._posteriors = self._evidence > 0, expit(self._evidence)
        self._reasons = {"": 0}
        self._reason_codes = np.zeros(len(table), np.int32)

    def solve(self, part: Part, rows: np.ndarray) -> None:
        """`rows` are all those about the part's predicates. The part must have a diagram."""
        table = self._table
        explain = lru_cache(_PATTERNS_KEPT)(self._explainer(part))
        for shard in _shards(rows, table.subject.codes, part.rows_at_once):
            cases = np.unique(table.subject.codes[shard], return_inverse=True)[1]
            predicates, places = np.unique(table.predicate.codes[shard], return_inverse=True)
            atoms = tuple(table.predicate.values[code] for code in predicates.tolist())
            log_odds = np.zeros((cases.max() + 1, len(atoms)))
            log_odds[cases, places] = self._evidence[shard]
            best, inference, _ = part.solve(*part.evidence(atoms, log_odds))
            assert inference
            self._answers[shard] = answers = best[cases, places]
            self._posteriors[shard] = inference.marginals()[cases, places]
            overruled = (answers != (self._evidence[shard] > 0)) & (answers != self._own[shard])
            ends = np.searchsorted(cases, np.arange(len(best) + 1)).tolist()
            for case in np.unique(cases[overruled]).tolist():
                own = slice(ends[case], ends[case + 1])
                pattern = (table.predicate.codes[shard[own]], answers[own], overruled[own], best[case, len(atoms) :])
                self._reason_codes[shard[own][overruled[own]]] = explain(*(tuple(each.tolist()) for each in pattern))

    def corrected(self) -> BeliefColumns:
        answers, codes = self._answers.astype(np.int8), self._reason_codes
        codes[(self._answers != self._own) & (codes == 0)] = self._code(NEGATION_OUTWEIGHS)
        confidences = np.where(self._answers, self._posteriors, 1 - self._posteriors)
        for row in np.flatnonzero(confidences < self._config.abstain_below).tolist():
            codes[row], answers[row] = self._code(too_doubtful(bool(answers[row]), confidences[row])), ABSTAINED
        reasons = Coded(list(self._reasons), codes)
        return replace(self._table, answer=answers, posterior=self._posteriors, reason=reasons)

    def _explainer(self, part: Part) -> Callable[..., list[int]]:
        """Many subjects break the rules in the same way, and then share their reasons."""

        def explain(predicates: tuple[int, ...], answers: tuple, overruled: tuple, kept: tuple) -> list[int]:
            names = [self._table.predicate.values[code] for code in predicates]
            fixed = dict(zip(names, answers, strict=True)) | dict.fromkeys(compress(part.indicators, kept), True)
            return list(map(self._code, part.explainer.why(compress(names, overruled), fixed)))

        return explain

    def _code(self, reason: str) -> int:
        return self._reasons.setdefault(reason, len(self._reasons))


def _shards(rows: np.ndarray, subjects: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The rows of `size` subjects at a time, subject by subject."""
    rows = rows[np.argsort(subjects[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(subjects[rows], prepend=-1))
    yield from np.split(rows, starts[size::size])


def _logit(p: np.ndarray) -> np.ndarray:
    """`xlogy` has the very logarithm of `math`, so ties fall as they do row by row."""
    return xlogy(1, np.maximum(p, LEAST_PROBABILITY)) - xlogy(1, np.maximum(1 - p, LEAST_PROBABILITY))
