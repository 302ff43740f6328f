"""The one place that decides what a model is asked about a case."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from loco_ray.records import MAX_LOG_ODDS, Belief, Case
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

    @property
    def evidence(self) -> np.ndarray:
        """What `Belief.log_odds` is of each row: the negated sentence counts against, and certainty is capped."""
        affirmed = self.log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        if self.negated_log_odds is None:
            return affirmed
        return affirmed - self.negated_log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)


class Scorer(Protocol):
    def score(self, requests: Sequence[Request]) -> list[Scored]:
        """The log-odds of what each request asks, in order."""


def predict(
    scorer: Scorer,
    rule_base: RuleBase,
    cases: Sequence[Case],
    *,
    only_labelled: bool = False,
    around: Collection[str] | None = None,
) -> list[Scored]:
    """Each case's scores: on every predicate, on those that it has a fact for, or on all that bear on `around`."""
    if only_labelled:
        return scorer.score([Request(case, list(case.facts)) for case in cases])
    if around is None:
        predicates = list(rule_base.predicates)
    else:
        predicates = list(dict.fromkeys(other for name in around for other in rule_base.connected(name)))
    return scorer.score([Request(case, predicates) for case in cases])


def as_beliefs(rule_base: RuleBase, scores: Sequence[Scored]) -> list[Belief]:
    beliefs = []
    for case, predicates, log_odds, negated, _ in scores:
        p = expit(log_odds).tolist()
        p_negated = [None] * len(p) if negated is None else expit(negated).tolist()
        for number, name in enumerate(predicates):
            beliefs.append(Belief(case.id, name, p[number], p_negated[number], rule_base.say(case.id, name)))
    return beliefs
