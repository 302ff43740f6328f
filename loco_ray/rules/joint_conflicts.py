"""Conflicts that span several subjects: through relations, or through a proposition that they share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.logic.formula import Formula, disjoin, literal
from loco_ray.logic.sat import Theory
from loco_ray.records import EVERY_SUBJECT, Case, Entity, GroupCase, RowId
from loco_ray.rules.cases import Fact
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import ANY_SUBJECT, ground, row_of
from loco_ray.rules.groups import cases_to_solve, widest_rule
from loco_ray.rules.lazy_sat import LazySolver, as_literals
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.rules.traits import warn_if_absent_pairs_matter

MOST_PER_GROUP = 20


class Clash(NamedTuple):
    rules: list[Rule]
    facts: list[Fact]


def clash_of_rules(rule_base: RuleBase) -> Clash | None:
    """Rules that no group obeys, as soon as it is large enough for them to apply."""
    for component in rule_base.components:
        entities = tuple(Entity(str(place)) for place in range(widest_rule(component)))
        if clash := next(_clashes_in(component, GroupCase("", entities), []), None):
            return clash
    return None


def clashes_in_groups(rule_base: RuleBase, facts: Sequence[Fact]) -> Iterator[Clash]:
    """For each group, up to MOST_PER_GROUP that share no fact."""
    known = {fact.row: fact for fact in facts}
    for component in rule_base.components:
        if any(rule.weight is None for rule in component.rules):
            cases = list(cases_to_solve(component, list(known)))
            warn_if_absent_pairs_matter(component, [case for case, _ in cases])
            for case, rows in cases:
                yield from _clashes_in(component, case, [known[row] for row in rows])


def clashes_over_propositions(rule_base: RuleBase, facts: Sequence[Fact], cases: Sequence[Case]) -> Iterator[Clash]:
    """Subjects that each obey the rules, and need different values of a proposition. One for each component."""
    settled = {fact.predicate for fact in facts}
    rows = {fact.row: fact for fact in facts}
    for component in rule_base.components if rule_base.propositions else ():
        shared = component.propositions - settled
        if shared and (involved := _disagreeing(component, shared, cases)):
            common = {name for name in component.propositions if RowId(EVERY_SUBJECT, name) in rows}
            together = Case("", tuple(Entity(case.id) for case in involved), shared=shared | common)
            rules = ground(component, together)
            atoms = {atom: RowId(*row_of(together, atom)) for rule in rules.hard for atom in rule.predicates}
            found = rules.theory.conflict({atom: rows[row].value for atom, row in atoms.items() if row in rows})
            assert found
            by_name = {rules.hard[index].name: rules.hard[index] for index in found.formulas}
            yield Clash(list(by_name.values()), [rows[atoms[atom]] for atom in found.variables])


def _clashes_in(rule_base: RuleBase, case: GroupCase, facts: list[Fact]) -> Iterator[Clash]:
    rules = ground(rule_base, case)
    atoms = rules.graph.locate(case, (fact.row for fact in facts))
    literals = as_literals(atoms, np.array([fact.value for fact in facts], bool))
    given = {each: fact for each, atom, fact in zip(literals, atoms, facts, strict=True) if atom != ABSENT}
    solver = LazySolver(rule_base, rules)
    for _ in range(MOST_PER_GROUP):
        if solver.solve(list(given)) is not None:
            return
        involved, needed = solver.conflict()
        yield Clash(involved, _in_a_row([given.pop(each) for each in needed]))
        if not needed:
            return


def _in_a_row(facts: list[Fact]) -> list[Fact]:
    """Each fact followed, where it can be, by one that goes on from its object: a cycle then reads as one."""
    waiting = dict.fromkeys(sorted(facts, key=lambda fact: fact.line or 0))
    from_subject = {fact.subject: fact for fact in reversed(waiting) if fact.value}
    ordered = []
    for fact in list(waiting):
        while fact in waiting:
            del waiting[fact]
            ordered.append(fact)
            fact = from_subject.get(fact.object, fact)
    return ordered


def _disagreeing(rule_base: RuleBase, shared: frozenset[str], cases: Sequence[Case]) -> list[Case]:
    """Cases that no values of the propositions suit at once. Each case objects to the values that it cannot bear."""
    theory = ground(rule_base, ANY_SUBJECT).theory
    unlike: dict[frozenset, tuple[Case, dict[str, bool]]] = {}
    for case in cases:
        own = {name: value for name, value in case.facts.items() if name in rule_base.predicates}
        if own and frozenset(own.items()) not in unlike and theory.allows(own):
            unlike[frozenset(own.items())] = case, own
    objections: list[Formula] = []
    objectors: list[Case] = []
    while not (clash := (heard := Theory(objections, rule_base.limits)).conflict({})):
        tried = dict.fromkeys(sorted(shared), False) | heard.near({})
        for case, own in unlike.values():
            if unbearable := theory.clash(own, tried):
                objections = [*objections, disjoin(literal(name, not tried[name]) for name in unbearable)]
                objectors.append(case)
                break
        else:
            return []
    return list({objectors[index].id: objectors[index] for index in clash.formulas}.values())
