"""What a scorer is asked and gives back, and its replies as a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from loco_ray.data.tables import Beliefs, probability_of
from loco_ray.io.coded import Coded
from loco_ray.records import EVERY_SUBJECT, Case
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase


class Request(NamedTuple):
    case: Case
    predicates: Sequence[str]


class Scored(NamedTuple):
    """Each array has a number for each predicate."""

    case: Case
    predicates: Sequence[str]
    log_odds: np.ndarray
    negated_log_odds: np.ndarray | None = None
    """From a scorer that also asks the negated sentences."""
    label_mass: np.ndarray | None = None
    """From a scorer that reads two labels: the probability that they held together."""

    def only(self, places: list[int]) -> "Scored":
        """The scores of the predicates at these places."""
        negated, mass = (None if part is None else part[places] for part in (self.negated_log_odds, self.label_mass))
        return Scored(self.case, [self.predicates[place] for place in places], self.log_odds[places], negated, mass)

    @property
    def is_about_a_name(self) -> bool:
        """Whether a model was asked with no text. A plain proposition is then the same for every subject."""
        return self.label_mass is not None and not self.case.text


class Scorer(Protocol):
    def score(self, requests: Sequence[Request]) -> list[Scored]:
        """The log-odds of what each request asks, in order."""


def as_beliefs(rule_base: RuleBase | None, scores: Sequence[Scored]) -> Beliefs:
    """The scores as a table. Given a rule base, each belief has its sentence."""
    sizes = [len(scored.predicates) for scored in scores]
    about = Keys.of(scored.case.row("") for scored in scores).take(np.repeat(np.arange(len(scores)), sizes))
    if scores and all(scored.predicates is scores[0].predicates for scored in scores):
        predicate = Coded(list(scores[0].predicates), np.tile(np.arange(sizes[0]), len(scores)))
    else:
        predicate = Coded.of(name for scored in scores for name in scored.predicates)
    columns: dict[str, Any] = {}
    if any(scored.negated_log_odds is not None for scored in scores):
        columns["p_negated"] = probability_of(np.concatenate([scored.negated_log_odds for scored in scores]))
    if rule_base:
        columns["text"] = Coded.of(rule_base.say(case.arguments, name) for case, names, *_ in scores for name in names)
    p = probability_of(np.concatenate([np.zeros(0), *(scored.log_odds for scored in scores)]))
    return Beliefs.asked(replace(about, predicate=predicate), p, **columns)


def as_one_table(rule_base: RuleBase, scores: Sequence[Scored], with_sentences: bool = True) -> Beliefs:
    """As `as_beliefs`, with one row for all names on each plain proposition that has no fact."""
    beliefs = as_beliefs(rule_base if with_sentences else None, scores)
    if not rule_base.propositions or not all(scored.is_about_a_name for scored in scores):
        return beliefs
    keys = beliefs.keys
    shared = keys.predicate.apply(
        rule_base.propositions.difference(*(scored.case.facts for scored in scores)).__contains__
    )
    subject = Coded(
        [*keys.subject.values, EVERY_SUBJECT], np.where(shared, len(keys.subject.values), keys.subject.codes)
    )
    keys = replace(keys, subject=subject.map(str))
    return replace(beliefs, keys=keys).take(keys.distinct[0])
