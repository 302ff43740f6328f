"""The one place where rules are put to a case.

Ground rules speak of a case's entities by their place in it, so cases of one size share them, and their circuits too.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from loco_ray.logic.formula import rename
from loco_ray.logic.sat import Theory
from loco_ray.records import EVERY_SUBJECT, Case, Limits
from loco_ray.rules.rulebase import Rule, RuleBase

ANY_SUBJECT = Case.about("any subject")
"""Stands for all the cases of one entity, where they are handled together."""


class PlacedAtom(NamedTuple):
    predicate: str
    place: int


LocalAtom = str | PlacedAtom
"""A variable of a ground rule. Where a predicate has one value in the whole case, it is the predicate's name."""


class GroundRules:
    def __init__(self, rules: list[Rule], limits: Limits) -> None:
        self._limits = limits
        self.rules = rules
        self.hard = [rule for rule in rules if rule.weight is None]
        self.soft = [rule for rule in rules if rule.weight is not None]

    @cached_property
    def theory(self) -> Theory:
        """What the hard rules allow and force."""
        return Theory([rule.formula for rule in self.hard], self._limits)

    @cached_property
    def impossible(self) -> list[Any]:
        """The atoms that the hard rules never let be true."""
        return [atom for atom, value in self.theory.forced({}).items() if not value]

    def touching(self, atoms: Iterable[LocalAtom]) -> list[Rule]:
        """The rules that mention any of these atoms, in their own order."""
        numbers = {number for atom in atoms for number in self._numbers_by_atom.get(atom, ())}
        return [self.rules[number] for number in sorted(numbers)]

    @cached_property
    def _numbers_by_atom(self) -> dict[Any, list[int]]:
        index: dict[Any, list[int]] = {}
        for number, rule in enumerate(self.rules):
            for atom in rule.predicates:
                index.setdefault(atom, []).append(number)
        return index


_known: WeakKeyDictionary[RuleBase, dict[tuple, GroundRules]] = WeakKeyDictionary()


def ground(rule_base: RuleBase, case: Case) -> GroundRules:
    """Each rule for each entity of the case, over local atoms. Like cases get the same object."""
    by_shape = _known.setdefault(rule_base, {})
    entities = len(case.entities)
    shared = case.shared if entities > 1 else frozenset()
    shape = (entities, shared)
    if shape not in by_shape:
        by_shape[shape] = GroundRules(_instances(rule_base.rules, entities, shared), rule_base.limits)
    return by_shape[shape]


def row_of(case: Case, atom: LocalAtom) -> tuple[str, str]:
    """The subject and the predicate under which a table holds this atom."""
    if isinstance(atom, PlacedAtom):
        return case.entities[atom.place].name, atom.predicate
    return EVERY_SUBJECT if atom in case.shared else case.entities[0].name, atom


def _instances(rules: list[Rule], entities: int, shared: frozenset[str]) -> list[Rule]:
    if entities == 1:
        return rules

    def local(place: int, predicate: str) -> LocalAtom:
        return predicate if predicate in shared else PlacedAtom(predicate, place)

    instances: dict[Rule, None] = {}  # A rule of shared propositions alone is the same for every entity.
    for place in range(entities):
        for rule in rules:
            instances[replace(rule, formula=rename(rule.formula, partial(local, place)))] = None
    return list(instances)
