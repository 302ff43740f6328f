"""The one place that decides what a model is asked about a case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from loco_ray.records import EVERY_SUBJECT, MAX_LOG_ODDS, Belief, Case, Focus, GroupCase, RowId
from loco_ray.rules.groups import focus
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
        """Then a plain proposition is asked alike whoever the subject is. Beside a text, it speaks of that text."""
        return self.label_mass is not None and not self.case.text

    def evidence(self, negation_weight: float = 1) -> np.ndarray:
        """What `Belief.log_odds` is of each row: the negated sentence counts against, and certainty is capped."""
        affirmed = self.log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        if self.negated_log_odds is None:
            return affirmed
        return affirmed - negation_weight * self.negated_log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)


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
    if groups := [case for case in cases if isinstance(case, GroupCase)]:
        return scorer.score(list(_about_groups(rule_base, groups, only_labelled=unlabelled is not None)))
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


def _about_groups(rule_base: RuleBase, groups: Sequence[GroupCase], only_labelled: bool) -> Iterator[Request]:
    """The propositions, each entity, and each pair both ways round: for a labelled pair, what bears on its facts."""
    names = [[name for name, each in rule_base.predicates.items() if each.arity == arity] for arity in range(3)]
    if shared := [name for name in names[0] if any(name in group.shared for group in groups)]:
        yield Request(Focus("", ()), shared)
    for group in groups:
        size = len(group.entities)
        if own := [name for name in names[0] if name not in shared]:
            yield Request(focus(group, ()), own)
        yield from (_with_facts(group, focus(group, [place]), names[1]) for place in range(size) if names[1])
        labelled: dict[tuple[str, ...], set[str]] = {}
        for row in group.facts if only_labelled else ():
            labelled.setdefault(row.pair, set()).update(rule_base.connected(row.predicate))
        pairs = combinations(range(size), 2) if group.pairs is None else group.pairs
        both_ways = dict.fromkeys(way for pair in pairs for way in (pair, pair[::-1]))
        for places in both_ways if names[2] else ():
            about = focus(group, places)
            wanted = labelled.get(about.row("").pair, names[2])
            yield _with_facts(group, about, [name for name in names[2] if name in wanted])


def _with_facts(group: GroupCase, about: Focus, predicates: list[str]) -> Request:
    facts = {name: group.facts[row] for name in predicates if (row := about.row(name)) in group.facts}
    return Request(replace(about, facts=facts) if facts else about, predicates)


def as_beliefs(rule_base: RuleBase, scores: Sequence[Scored]) -> list[Belief]:
    beliefs = []
    for case, predicates, log_odds, negated, _ in scores:
        p = expit(log_odds).tolist()
        p_negated = [None] * len(p) if negated is None else expit(negated).tolist()
        for number, name in enumerate(predicates):
            subject, _, other, group = case.row(name)
            text = rule_base.say(case.arguments, name)
            beliefs.append(Belief(subject, name, p[number], p_negated[number], text, object=other, group=group))
    return beliefs


def as_one_table(rule_base: RuleBase, scores: Sequence[Scored]) -> list[Belief]:
    """As `as_beliefs`, with one row for all names on each plain proposition that has no fact."""
    beliefs = as_beliefs(rule_base, scores)
    if rule_base.relates or not rule_base.propositions or not all(scored.is_about_a_name for scored in scores):
        return beliefs
    shared = rule_base.propositions.difference(*(scored.case.facts for scored in scores))
    table: dict[RowId, Belief] = {}
    for belief in beliefs:
        own = replace(belief, subject=EVERY_SUBJECT) if belief.predicate in shared else belief
        table.setdefault(own.row, own)
    return list(table.values())
