"""The one place that decides what a model is asked about a case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np

from loco_ray.data.tables import Beliefs, probability_of
from loco_ray.io.coded import Coded
from loco_ray.records import EVERY_SUBJECT, Case, Focus, GroupCase, RowId
from loco_ray.rules.groups import focus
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
        """Then a plain proposition is asked alike whoever the subject is. Beside a text, it speaks of that text."""
        return self.label_mass is not None and not self.case.text


class Scorer(Protocol):
    def score(self, requests: Sequence[Request]) -> list[Scored]:
        """The log-odds of what each request asks, in order."""


def select(
    rule_base: RuleBase,
    cases: Sequence[Case],
    *,
    unlabelled: int | None = None,
    around: Collection[str] | None = None,
) -> list[Request]:
    """What to ask about each case: every predicate, or all that bear on `around`.

    With `unlabelled`, it is what has a fact, and at most that many other statements.
    """
    if groups := [case for case in cases if isinstance(case, GroupCase)]:
        return list(_about_groups(rule_base, groups, only_labelled=unlabelled is not None))
    if unlabelled is not None:
        return _labelled_and_more(rule_base, cases, unlabelled)
    if around is None:
        predicates = list(rule_base.predicates)
    else:
        predicates = list(dict.fromkeys(other for name in around for other in rule_base.connected(name)))
    return [Request(case, predicates) for case in cases]


def unless_known(requests: Sequence[Request], known: Collection[RowId]) -> list[Request]:
    """The requests without what is known, of their case or for all."""
    left = []
    for case, predicates in requests:
        names = [name for name in predicates if case.row(name) not in known and RowId(EVERY_SUBJECT, name) not in known]
        left += [Request(case, names)] if names else []
    return left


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


def as_beliefs(rule_base: RuleBase | None, scores: Sequence[Scored]) -> Beliefs:
    """Given a rule base, each belief has its sentence."""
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
