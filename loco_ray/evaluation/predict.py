"""The one place that decides what a model is asked about a case."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from loco_ray.records import EVERY_SUBJECT, MAX_LOG_ODDS, Belief, Case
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
    unlabelled: int | None = None,
    around: Collection[str] | None = None,
) -> list[Scored]:
    """Each case's scores: on every predicate, or on all that bear on `around`.

    With `unlabelled`, they are on what has a fact, and on at most that many other statements.
    """
    if unlabelled is not None:
        return scorer.score(_labelled_and_more(rule_base, cases, unlabelled))
    if around is None:
        predicates = list(rule_base.predicates)
    else:
        predicates = list(dict.fromkeys(other for name in around for other in rule_base.connected(name)))
    return scorer.score([Request(case, predicates) for case in cases])


def _labelled_and_more(rule_base: RuleBase, cases: Sequence[Case], budget: int) -> list[Request]:
    """The first cases are also asked all else that the rules mention, for as long as a whole case fits the budget."""
    mentioned = dict.fromkeys(name for rule in rule_base.rules for name in rule.predicates)
    shared = {name for case in cases if case.id == EVERY_SUBJECT for name in case.facts}
    requests = []
    for case in cases:
        more = [name for name in mentioned if name not in case.facts and name not in shared] if budget else []
        if case.id == EVERY_SUBJECT:
            more = [name for name in more if name in rule_base.propositions and len(cases) == 1]
        if len(more) > budget:
            more, budget = [], 0
        budget -= len(more)
        requests.append(Request(case, [*case.facts, *more]))
    return requests


def as_beliefs(rule_base: RuleBase, scores: Sequence[Scored]) -> list[Belief]:
    beliefs = []
    for case, predicates, log_odds, negated, _ in scores:
        p = expit(log_odds).tolist()
        p_negated = [None] * len(p) if negated is None else expit(negated).tolist()
        for number, name in enumerate(predicates):
            beliefs.append(Belief(case.id, name, p[number], p_negated[number], rule_base.say(case.id, name)))
    return beliefs
