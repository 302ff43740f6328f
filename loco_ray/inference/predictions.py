"""Solved beliefs, gathered into the labels of each item or pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.data.tables import Beliefs, log_odds_of
from loco_ray.inference.confidence import Calibration, Evidence
from loco_ray.io.coded import numbered
from loco_ray.records import EVERY_SUBJECT, RowId
from loco_ray.rules.rulebase import RuleBase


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


class PairPrediction(NamedTuple):
    subject: str
    object: str
    """Empty for what is said of the subject alone."""
    group: str
    labels: list[str] | None
    """Every predicate that is true of them, or None if the model abstains. A group's obey the hard rules together."""
    confidence: float
    """The probability that the labels are exactly right."""


class Labelled(NamedTuple):
    labels: list[str]
    log_probability: float
    support: float = np.nan
    """As in `Evidence`."""


def labels_of(
    rule_base: RuleBase, beliefs: Beliefs, log_shares: np.ndarray, calibration: Calibration | None = None
) -> dict[RowId, Labelled]:
    """The labels of each entity or pair, keyed by a row with no predicate.

    Without relations, each entity also has the propositions that hold for all.
    """
    keys = beliefs.keys
    firsts, unit = numbered(keys.group.codes, keys.subject.codes, keys.object.codes)
    totals = np.bincount(unit, log_shares, len(firsts)).astype(float)
    places = {name: place for place, name in enumerate(rule_base.predicates)}
    true = np.flatnonzero((beliefs.answer == 1) & ~keys.predicate.apply(rule_base.policy.__contains__))
    labels: list[list[str]] = [[] for _ in totals]
    for number, name in zip(unit[true].tolist(), keys.predicate.cells(true), strict=True):
        labels[number].append(name)
    about = [row._replace(predicate="") for row in keys.rows(firsts)]
    for_all = RowId(EVERY_SUBJECT, "")
    shared = about.index(for_all) if for_all in about and not rule_base.relates else None
    if shared is not None:
        denied = np.flatnonzero(beliefs.known & (beliefs.answer == 0))  # An item's own fact comes first.
        exempt = set(zip(unit[denied].tolist(), keys.predicate.cells(denied), strict=True))
        common = labels[shared]
        labels = [own + [name for name in common if (number, name) not in exempt] for number, own in enumerate(labels)]
        totals[np.arange(len(totals)) != shared] += totals[shared]
    totals, supports = totals.clip(max=0), np.full(len(totals), np.nan)
    if not rule_base.relates:
        np.fmin.at(supports, unit[true], log_odds_of(beliefs.p[true]))
        supports[unit[beliefs.known]] = np.nan  # Its labels may follow from its facts, whatever the model believes.
    if calibration:
        is_asked = np.bincount(unit, ~beliefs.known, len(totals)) > 0
        totals = np.where(is_asked, calibration.log_confidence(Evidence(totals, supports)), totals)
    return {
        row: Labelled(sorted(set(own), key=lambda name: places.get(name, len(places))), total, support)
        for row, own, total, support in zip(about, labels, totals.tolist(), supports.tolist(), strict=True)
    }


def pair_predictions(
    labelled: dict[RowId, Labelled], listed: Sequence[RowId], abstain_below: float
) -> list[PairPrediction]:
    """A prediction for each `listed` pair, in order. With none listed, for each entity and pair that was asked."""
    predictions = []
    for row in listed or labelled:
        own = labelled.get(row, Labelled([], 0))
        confidence = float(np.exp(own.log_probability))
        labels = None if confidence < abstain_below else own.labels
        predictions.append(PairPrediction(row.subject, row.object, row.group, labels, confidence))
    return predictions
