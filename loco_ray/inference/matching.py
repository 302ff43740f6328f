"""Matches the records of two tables: a scorer for pairs, and then the same solver as for any other table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loco_ray.data.record_tables import Known, Records
from loco_ray.data.tables import Beliefs, probability_of
from loco_ray.errors import InputError
from loco_ray.inference.model import Model
from loco_ray.io.coded import Coded
from loco_ray.rules.built_in import MATCHING
from loco_ray.rules.exclusions import exclusions_of
from loco_ray.rules.keys import Keys

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_COMPARISONS = 10**11


class Match(NamedTuple):
    subject: str
    object: str | None
    """The id of its match in the other table. None if it has none, or if the model abstains."""
    confidence: float | None
    """The probability that this is right, match or none. A record with no text has none."""


def for_matching(model: Model) -> Model:
    """The model under its rules that match, alone. One whose rules have no relation lends its encoder."""
    if model.spec.model.readout != "head":
        raise InputError(f"matching needs an encoder, and {model.spec.model.name} is a language model to ask.")
    rule_base = model.rule_base
    if not rule_base.relations:
        return replace(model, rule_base=MATCHING, pool=None)
    matching = [each for each in rule_base.components if "subject" in exclusions_of(each)]
    if len(matching) != 1:
        raise InputError("to match, the rules must say of one relation just that it is one_to_one or functional.")
    return replace(model, rule_base=matching[0], pool=None if rule_base.of_one.predicates else model.pool)


def match(
    model: Model, left: Records, right: Records, known: Known, encode: Callable[[list[str]], np.ndarray] | None = None
) -> tuple[list[Match], Beliefs]:
    """A match for each left record, and the beliefs about all candidates. `encode` stands in for `model.vectors`."""
    from loco_ray.scorers.matching import chances_of, find_candidates, match_log_odds  # SciPy is slow to import.

    sizes, sides = (len(left.ids), len(right.ids)), exclusions_of(model.rule_base)
    if sizes[0] * sizes[1] > MOST_COMPARISONS:
        raise InputError(
            f"{sizes[0]:,} records against {sizes[1]:,} are over the limit of {MOST_COMPARISONS:,} comparisons. "
            "Divide both tables by a column on which matches agree."
        )
    for side, (role, records) in enumerate((("subject", left), ("object", right))):
        counts = np.bincount([pair[side] for pair, value in known.items() if value], minlength=1)
        if role in sides and counts.max() > 1:
            raise InputError(
                f"the facts give {records.ids[int(counts.argmax())]!r} several matches; the rules allow one."
            )
    texts = Coded.of(text or "?" for text in (*left.texts, *right.texts))
    pairs = find_candidates(left, right, (encode or model.vectors)(texts.values)[texts.codes], known)
    log_odds = match_log_odds(pairs, known, sides, sizes)
    p, is_known = probability_of(log_odds), np.arange(len(log_odds)) < len(known)
    p[is_known] = list(known.values())
    prefixes = ("", "") if set(left.ids).isdisjoint(right.ids) else ("items:", "against:")
    subject, other = (
        _names(prefix, records.ids, places)
        for prefix, records, places in zip(prefixes, (left, right), pairs[:2], strict=True)
    )
    keys = Keys(subject, Coded.constant(model.rule_base.relations[0], len(p)), other, Coded.constant("", len(p)))
    table = Beliefs.asked(keys, p, known=is_known)
    chances = chances_of(pairs, log_odds, known, sides)
    beliefs = replace(model.solve(table), posterior=chances)
    chosen = np.flatnonzero(beliefs.answer == 1)
    partner, confidence = np.full(sizes[0], -1), 1 - np.bincount(pairs.left, chances, sizes[0])
    partner[pairs.left[chosen]], confidence[pairs.left[chosen]] = pairs.right[chosen], chances[chosen]
    partner[confidence < model.abstain_below] = -1
    found = zip(left.ids, left.wholes, partner.tolist(), confidence.clip(0, 1).tolist(), strict=True)
    return [
        Match(name, right.ids[place] if place >= 0 else None, sure if whole or place >= 0 else None)
        for name, whole, place, sure in found
    ], beliefs


def _names(prefix: str, ids: Sequence[str], places: np.ndarray) -> Coded:
    return Coded([prefix + name for name in ids], np.arange(len(ids))).take(places)
