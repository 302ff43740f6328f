"""The one place where rules are put to a case.

Ground rules speak of a case's entities by their place in it, so cases of one size share them, and their circuits too.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, overload
from weakref import WeakKeyDictionary

from loco_ray.logic.formula import rename
from loco_ray.logic.sat import Theory
from loco_ray.records import Case, GroupCase, Limits
from loco_ray.rules.graph import Graph, group_numbers
from loco_ray.rules.joins import Instances, Joiner, joinable_parts
from loco_ray.rules.rulebase import Rule, RuleBase

ANY_SUBJECT = Case.about("any subject")
"""Stands for all the cases of one entity, where they are handled together."""
_LARGEST_KEPT = 40


class GroundRules:
    def __init__(self, rules: list[Rule], limits: Limits, atoms: Collection[Any] = ()) -> None:
        self._limits = limits
        self.rules = rules
        self.atoms = atoms
        """All that can be asked about the case."""

    @cached_property
    def hard(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.weight is None]

    @cached_property
    def soft(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.weight is not None]

    @cached_property
    def theory(self) -> Theory:
        """What the hard rules allow and force."""
        return Theory([rule.formula for rule in self.hard], self._limits)

    @cached_property
    def impossible(self) -> list[Any]:
        """The atoms that the hard rules never let be true."""
        return [atom for atom, value in self.theory.forced({}).items() if not value]

    def touching(self, atoms: Iterable[Any]) -> list[Rule]:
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


class JoinedRules(GroundRules):
    """A group's ground rules as arrays of atoms' numbers. They are spelt out as formulas only for those who ask."""

    def __init__(self, rule_base: RuleBase, case: GroupCase) -> None:
        self._limits = rule_base.limits
        self.graph = Graph(rule_base, case)
        self.joiner = Joiner(self.graph)
        self.instances = [self.joiner.instances(part) for rule in rule_base.rules for part in joinable_parts(rule)]

    @cached_property
    def atoms(self) -> Collection[Any]:  # type: ignore[override]
        return dict.fromkeys(map(self.graph.atom, range(self.graph.atom_count)))

    @cached_property
    def rules(self) -> list[Rule]:  # type: ignore[override]
        return [rule for instances in self.instances for rule in self.spelt_out(instances)]

    def spelt_out(self, instances: Instances) -> list[Rule]:
        rule = instances.rule
        spelt = []
        for numbers in instances.atoms.tolist():
            local = dict(zip(rule.predicates, map(self.graph.atom, numbers), strict=True))
            spelt.append(replace(rule, formula=rename(rule.formula, local.__getitem__)))
        return spelt


_known: WeakKeyDictionary[RuleBase, dict[tuple, GroundRules]] = WeakKeyDictionary()


@overload
def ground(rule_base: RuleBase, case: GroupCase) -> JoinedRules: ...
@overload
def ground(rule_base: RuleBase, case: Case) -> GroundRules: ...
def ground(rule_base: RuleBase, case: Case) -> GroundRules:
    """Each rule for all distinct entities of the case, over local atoms. Like cases get the same object."""
    by_shape = _known.setdefault(rule_base, {})
    if isinstance(case, GroupCase):
        if case.pairs is not None or len(case.entities) > _LARGEST_KEPT or group_numbers(case).any():
            return JoinedRules(rule_base, case)
        if (len(case.entities),) not in by_shape:
            by_shape[len(case.entities),] = JoinedRules(rule_base, case)
        return by_shape[len(case.entities),]
    if () not in by_shape:
        alone = rule_base.of_one
        by_shape[()] = GroundRules(alone.rules, rule_base.limits, alone.predicates)
    return by_shape[()]
