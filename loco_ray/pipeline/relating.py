"""Asks a model about the entities and pairs of groups, and gives answers that obey the rules."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from scipy.special import expit

from loco_ray.config.correction import CorrectionConfig
from loco_ray.config.data import TextsConfig
from loco_ray.correction.corrector import Resources
from loco_ray.correction.exact import ExactCorrector
from loco_ray.errors import InputError
from loco_ray.evaluation.predict import as_beliefs
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.pipeline.group_data import fitted_roster
from loco_ray.pipeline.predictor import Predictor, warn_of_cuts
from loco_ray.records import Belief, RowId
from loco_ray.rules.groups import Roster, group_cases, require_groundable_groups, with_pairs_to_ask


class PairPrediction(NamedTuple):
    subject: str
    object: str
    """Empty for what is said of the subject alone."""
    group: str
    labels: list[str]
    """Every predicate that is true of them. All the labels of a group obey the hard rules together."""
    confidence: float
    """The product of its answers' posteriors, or in a group too large for those, of the model's own probabilities."""


class Related(NamedTuple):
    predictions: list[PairPrediction]
    arrangements: dict[str, list[dict[str, Any]]]
    """The `ranking` and the `clusters`, where the rules make them."""


def ask_groups(predictor: Predictor, roster: Roster, facts: Mapping[RowId, bool] = {}, title: str = "") -> list[Belief]:
    """About each entity, and each pair both ways round: the pairs that are listed or have a fact, or else all."""
    if predictor.spec.model.readout == "head":
        raise InputError(f"relations need a language model to ask, and {predictor.spec.model.name} is read by a head.")
    if predictor.spec.texts and not roster.has_texts:
        raise InputError("this model was tuned on texts, and these entities have none. Give it items with texts.")
    if predictor.fits_texts and (roster.has_texts or roster.contexts):
        roster, cut = fitted_roster(roster, predictor.fitter, predictor.spec.texts or TextsConfig())
        warn_of_cuts(cut)
    rule_base = predictor.rule_base
    cases = group_cases(rule_base, facts, [*roster.entity_rows(), *roster.pairs], roster)
    if not any(case.pairs for case in cases):
        cases = list(map(with_pairs_to_ask, cases))
    require_groundable_groups(rule_base, cases)
    return as_beliefs(rule_base, predictor.score(cases, title, unlabelled=0)) if cases else []


def corrector_for(predictor: Predictor) -> ExactCorrector:
    rule_base = predictor.rule_base
    settings = CorrectionConfig(negation_weight=predictor.negation_weight)
    return ExactCorrector(Resources(rule_base, CircuitCache(default_cache_dir(), rule_base.limits), settings))


def pair_predictions(corrected: Sequence[Belief], listed: Sequence[RowId] = ()) -> list[PairPrediction]:
    """One for each `listed` pair, in order. With none listed, one for each entity and pair that was asked about."""
    by_row: dict[RowId, list[Belief]] = {}
    for belief in corrected:
        by_row.setdefault(belief.row._replace(predicate=""), []).append(belief)
    predictions = []
    for row in listed or by_row:
        beliefs = by_row.get(row, [])
        labels = [belief.predicate for belief in beliefs if belief.answer]
        predictions.append(PairPrediction(row.subject, row.object, row.group, labels, prod(map(_confidence, beliefs))))
    return predictions


def _confidence(belief: Belief) -> float:
    p = float(expit(belief.log_odds)) if belief.posterior is None else belief.posterior
    return p if belief.answer else 1 - p
