"""Solved beliefs, gathered into the labels of each item or pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.data.tables import Beliefs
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
    labels: list[str]
    """Every predicate that is true of them. All the labels of a group obey the hard rules together."""
    confidence: float
    """The product of its answers' posteriors, or in a group too large for those, of the model's own probabilities."""


class Labelled(NamedTuple):
    labels: list[str]
    log_probability: float


def labels_of(rule_base: RuleBase, beliefs: Beliefs, log_shares: np.ndarray) -> dict[RowId, Labelled]:
    """By entity or pair, as a row with no predicate. Without relations, each also has what holds for all."""
    keys = beliefs.keys
    firsts, unit = numbered(keys.group.codes, keys.subject.codes, keys.object.codes)
    totals = np.bincount(unit, log_shares, len(firsts)).tolist()
    places = {name: place for place, name in enumerate(rule_base.predicates)}
    true = np.flatnonzero((beliefs.answer == 1) & ~keys.predicate.apply(rule_base.policy.__contains__))
    labels: list[list[str]] = [[] for _ in totals]
    for number, name in zip(unit[true].tolist(), keys.predicate.cells(true), strict=True):
        labels[number].append(name)
    about = [row._replace(predicate="") for row in keys.rows(firsts)]
    for_all = RowId(EVERY_SUBJECT, "")
    shared = about.index(for_all) if for_all in about and not rule_base.relates else None
    common, offset = ([], 0.0) if shared is None else (labels[shared], totals[shared])
    found = {}
    for number, row in enumerate(about):
        is_own = number == shared
        own = labels[number] if is_own else labels[number] + common
        found[row] = Labelled(
            sorted(set(own), key=lambda name: places.get(name, len(places))),
            min(0.0, totals[number] + offset * (not is_own)),
        )
    return found


def pair_predictions(labelled: dict[RowId, Labelled], listed: Sequence[RowId] = ()) -> list[PairPrediction]:
    """One for each `listed` pair, in order. With none listed, one for each entity and pair that was asked about."""
    found = ((row, labelled.get(row, Labelled([], 0))) for row in listed or labelled)
    return [PairPrediction(row.subject, row.object, row.group, own[0], float(np.exp(own[1]))) for row, own in found]
