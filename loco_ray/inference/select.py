"""The one place that decides what a model is asked about a case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from loco_ray.records import EVERY_SUBJECT, Case, Focus, GroupCase, RowId
from loco_ray.rules.groups import focus
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Request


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
        predicates = [name for name in predicates if name not in rule_base.policy]
    if shared := _shared_facts(cases):  # They are asked once, and of no subject.
        predicates = [name for name in predicates if name not in shared]
    return [Request(case, list(case.facts) if case.id == EVERY_SUBJECT and shared else predicates) for case in cases]


def unless_known(requests: Sequence[Request], known: Collection[RowId]) -> list[Request]:
    """The requests without what is known, of their case or for all."""
    left = []
    for case, predicates in requests:
        names = [name for name in predicates if case.row(name) not in known and RowId(EVERY_SUBJECT, name) not in known]
        left += [Request(case, names)] if names else []
    return left


def _shared_facts(cases: Sequence[Case]) -> set[str]:
    return {name for case in cases if case.id == EVERY_SUBJECT for name in case.facts}


def _labelled_and_more(rule_base: RuleBase, cases: Sequence[Case], budget: int) -> list[Request]:
    """The first cases are also asked all else that the rules mention, for as long as a whole case fits the budget."""
    mentioned = dict.fromkeys(
        name for rule in rule_base.rules for name in rule.predicates if name not in rule_base.policy
    )
    shared, requests = _shared_facts(cases), []
    for case in cases:
        more = [name for name in mentioned if name not in case.facts and name not in shared] if budget else []
        if case.id == EVERY_SUBJECT:
            more = [name for name in more if name in rule_base.propositions and len(cases) == 1]
        if len(more) > budget:
            more, budget = [], 0
        budget -= len(more)
        requests.append(Request(case, [*(name for name in case.facts if name not in rule_base.policy), *more]))
    return requests


def _about_groups(rule_base: RuleBase, groups: Sequence[GroupCase], only_labelled: bool) -> Iterator[Request]:
    """The propositions, each entity, and each pair both ways round: for a labelled pair, what bears on its facts."""
    names = [[name for name, each in rule_base.predicates.items() if each.arity == arity] for arity in range(3)]
    if shared := [name for name in names[0] if any((group.id, name) not in group.owned for group in groups)]:
        yield Request(Focus("", ()), shared)
    for group in groups:
        size = len(group.entities)
        if own := [name for name in names[0] if (group.id, name) in group.owned]:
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
