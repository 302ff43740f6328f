"""A model and its rules, ready to label new items."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loco_ray.config.data import TextsConfig
from loco_ray.correction.decoding import Decoder
from loco_ray.correction.negation_weight import FULL
from loco_ray.errors import InputError
from loco_ray.evaluation.confidence import Calibration
from loco_ray.evaluation.predict import Scored, predict
from loco_ray.evaluation.readouts import engine_for, scorer_for
from loco_ray.evaluation.top_down import UNASKED_LOG_ODDS, Hierarchy, TopDownScorer
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.agreement import FEWER_BITS, SamplingPool, in_words
from loco_ray.model.engines import ModelPool
from loco_ray.pipeline.local import LocalPool
from loco_ray.progress import warn
from loco_ray.records import Case
from loco_ray.rules.cases import speaking_of_texts
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.verbalise import longest_sentence

if TYPE_CHECKING:
    from loco_ray.model.documents import TextFitter

_ANSWERS_AT_ONCE = {"head": 2**18, "ask": 2**10}
_MOST_AT_ONCE = 2048
_USUALLY_ASKED_TOP_DOWN = 100


class Prediction(NamedTuple):
    subject: str
    labels: list[str]
    """Every predicate that is true. Together they obey the hard rules."""
    confidence: float
    """The probability that the labels are exactly right."""
    abstained: bool = False
    """Then there are no labels, since the confidence was too low."""
    was_cut: bool = False
    """Whether the text was too long, so that only its start was read."""


@dataclass
class Predictor:
    """It loads nothing until it is used, so it can be sent to a worker first."""

    spec: ScorerSpec
    rule_base: RuleBase
    calibration: Calibration | None = None
    abstain_below: float = 0.0
    pool: ModelPool | None = None
    """Where the model runs, if not in this process."""
    fits_texts: bool = True
    """False for a hosted model, whose tokenizer and length are unknown."""
    negation_weight: float = FULL
    top_down: bool = False
    """Whether a class is asked only where those above it may be true."""

    @property
    def batch_size(self) -> int:
        """Enough cases to keep a model busy, and few enough to show progress."""
        asked = min(len(self.rule_base.predicates), _USUALLY_ASKED_TOP_DOWN if self.top_down else inf)
        fitting = int(_ANSWERS_AT_ONCE[self.spec.model.readout] // max(1, asked))
        return min(_MOST_AT_ONCE, max(1, fitting))

    def abstaining_below(self, confidence: float) -> "Predictor":
        if not 0 <= confidence <= 1:
            raise InputError(f"the confidence to abstain below is {confidence}; expected a number from 0 to 1.")
        if confidence and self.rule_base.relates:
            raise InputError("with relations, no confidence is calibrated to abstain by.")
        if confidence and not self.calibration:
            raise InputError(
                "abstaining needs a confidence that was calibrated, and this model's is not. Tune it on items with a "
                "validation split, such as data.validation_subjects=0.1."
            )
        abstaining = copy(self)  # With all that is loaded already.
        abstaining.abstain_below = confidence
        return abstaining

    def sped_up(self, dtype: str | None = None, top_down: bool = False) -> "Predictor":
        """With another `model.dtype`, or asking fewer questions. A head answers all in one pass as it is."""
        if top_down and self.rule_base.relates:
            raise InputError("with relations, every pair is asked: there is no asking top down.")
        spec = self.spec.in_dtype(dtype)
        return replace(self, spec=spec, top_down=top_down and spec.model.readout == "ask")

    def prepare(self) -> None:
        """Does now what the first prediction would have to do, short of loading the model."""
        if not self.rule_base.relates:
            self.decoder(np.zeros((1, len(self.rule_base.predicates))))
        if self.spec.texts:
            self.fitter.starts([])

    def __call__(self, cases: Sequence[Case]) -> list[Prediction]:
        return self.decide(cases, self.score(cases))

    def score(
        self,
        cases: Sequence[Case],
        title: str = "",
        around: Collection[str] | None = None,
        unlabelled: int | None = None,
    ) -> list[Scored]:
        """The case of each result holds the text as the model read it."""
        if self.fits_texts:
            cases = self._fitted(cases)
        self.pool = self.pool or SamplingPool(LocalPool(engine_for(self.spec, self.rule_base)))
        rule_base = self.worded(cases)
        scorer = scorer_for(self.spec, self.pool, rule_base, title=title)
        if self.top_down:
            scorer = TopDownScorer(scorer, self._hierarchy, self.negation_weight)
        return predict(scorer, rule_base, cases, around=around, unlabelled=unlabelled)

    def rounding_note(self) -> str:
        """In fewer bits: how far a sample of what was asked so far is answered as in float32."""
        if self.spec.model.dtype not in FEWER_BITS or not isinstance(self.pool, SamplingPool):
            return ""
        return in_words(self.spec.model.dtype, self.pool.agreement())

    def decide(self, cases: Sequence[Case], scores: Sequence[Scored]) -> list[Prediction]:
        if not cases:
            return []
        evidence = np.stack(list(map(self._evidence, scores)))
        if all(scored.is_about_a_name for scored in scores):
            evidence = self.decoder.with_propositions_settled(evidence)
        decoded = self.decoder(evidence)
        confidences = (self.calibration or np.exp)(decoded.log_probability).tolist()
        names = np.array(list(self.rule_base.predicates), object)
        predictions = []
        for case, scored, answers, confidence in zip(cases, scores, decoded.answers, confidences, strict=True):
            abstained = confidence < self.abstain_below
            labels = [] if abstained else names[answers].tolist()
            predictions.append(Prediction(case.id, labels, confidence, abstained, scored.case.text != case.text))
        return predictions

    def worded(self, cases: Sequence[Case]) -> RuleBase:
        """The rule base as it speaks of these cases."""
        with_texts = [case.id for case in cases if case.text]
        return speaking_of_texts(self.rule_base, with_texts, self._texts.called) if with_texts else self.rule_base

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.rule_base, CircuitCache(default_cache_dir(), self.rule_base.limits))

    @cached_property
    def fitter(self) -> "TextFitter":
        from loco_ray.model.documents import TextFitter

        return TextFitter(self.spec, longest_sentence(self.rule_base, self._texts.called))

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(self.rule_base)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.rule_base.predicates)}

    def _evidence(self, scored: Scored) -> np.ndarray:
        asked = scored.evidence(self.negation_weight)
        if not self.top_down:
            return asked
        whole = np.full(len(self._columns), UNASKED_LOG_ODDS)
        whole[[self._columns[name] for name in scored.predicates]] = asked
        return whole

    @property
    def _texts(self) -> TextsConfig:
        return self.spec.texts or TextsConfig()

    def _fitted(self, cases: Sequence[Case]) -> list[Case]:
        fitted = list(cases)
        starts = self.fitter.starts([case.text for case in cases]) if any(case.text for case in cases) else {}
        for number, start in starts.items():
            case = cases[number]
            if self._texts.too_long == "refuse":
                raise InputError(f"the text of {case.id!r} passes {self.fitter.limit:,} tokens, and is not cut.")
            fitted[number] = Case.about(case.id, case.facts, start)
        return fitted


def warn_of_cuts(count: int) -> None:
    if count:
        warn(f"{count:,} texts are longer than the model reads. It read only their start.")
