"""Makes one belief of all the askings of a key."""

from dataclasses import fields, replace

import numpy as np

from loco_ray.data.tables import Beliefs, Scores, log_odds_of, probability_of


def pool(scores: Scores) -> Beliefs:
    """A row for each key, in order of first appearance. Columns that are no probabilities come from its first row."""
    firsts, places = scores.keys.distinct
    if len(firsts) < len(scores):
        scores = replace(scores.take(firsts), p=_pooled(scores.p, places), p_negated=_pooled(scores.p_negated, places))
    return Beliefs(*(getattr(scores, each.name) for each in fields(scores)))


def _pooled(p: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The mean of each key's log-odds; or where an asking is a bare 0 or 1, the share of the votes.

    In log-odds, one bare verdict would outweigh any number of doubtful ones.
    """
    size = int(places.max()) + 1
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]  # So that the order of the rows cannot round a tie.
    p, places = p[order], places[order]
    counts = np.bincount(places, minlength=size)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(places, values, size) / np.where(counts, counts, np.nan)

    pooled = np.where(mean((p == 0) | (p == 1)) > 0, mean(p), probability_of(mean(log_odds_of(p)).round(12)))
    some = np.full(size, np.nan)
    some[places] = p
    return np.where(mean(p != some[places]) > 0, pooled, some)
