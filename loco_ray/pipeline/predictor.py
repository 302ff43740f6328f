"""A model and its rules, ready to label new cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from loco_ray.correction.decoding import Decoder
from loco_ray.evaluation.asking import AskingScorer
from loco_ray.evaluation.predict import Scorer, predict
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.engines import StatementEngine
from loco_ray.pipeline.local import LocalPool
from loco_ray.records import Case
from loco_ray.rules.rulebase import RuleBase


class Prediction(NamedTuple):
    subject: str
    labels: list[str]
    """Every predicate that is true. Together they obey the hard rules."""
    confidence: float
    """The probability that the labels are exactly right."""


@dataclass
class Predictor:
    """It loads nothing until it is used, so it can be sent to a worker first."""

    spec: ScorerSpec
    rule_base: RuleBase

    def __call__(self, cases: Sequence[Case]) -> list[Prediction]:
        scores = predict(self.scorer, self.rule_base, cases)
        decoded = self._decoder(np.stack([scored.evidence for scored in scores]))
        names = np.array(list(self.rule_base.predicates), object)
        confidences = np.exp(decoded.log_probability).tolist()
        return [
            Prediction(case.id, names[answers].tolist(), confidence)
            for case, answers, confidence in zip(cases, decoded.answers, confidences, strict=True)
        ]

    @cached_property
    def scorer(self) -> Scorer:
        return AskingScorer(LocalPool(partial(StatementEngine, self.spec)), self.rule_base, self.spec.prompt)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.rule_base, CircuitCache(default_cache_dir()))
