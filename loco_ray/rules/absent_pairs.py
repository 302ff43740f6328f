"""Which pairs must be added to a group, so that answers that obey the rules on its pairs can obey them on all.

Pairs that do not occur still tie others together: A > B = C > D = A breaks the rules though no triple is complete.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product
from math import perm
from weakref import WeakKeyDictionary

from loco_ray.errors import InputError
from loco_ray.logic.formula import Op, conjoin, negate, substitute
from loco_ray.logic.sat import Theory
from loco_ray.progress import say
from loco_ray.records import Atom, Entity, GroupCase
from loco_ray.rules.grounding import ground
from loco_ray.rules.joins import MAX_TUPLES
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.rules.traits import backward, forward, traits_of

MOST_WITH_ALL_PAIRS = 20
"""Up to this many entities, the rules are put to all pairs of a group, whether or not they occur."""
_FEW_TUPLES = 200_000
_MOST_RELATIONS_TRIED = 4
_MOST_WAYS_TRIED = 8
_WIDEST_TRIED = 5
_ORDERS_OF_A_TRIPLE = 6

Way = dict[Atom, bool]
"""A value for each relation between the entities 0 and 1, both ways round."""


def with_pairs_that_matter(component: RuleBase, case: GroupCase) -> GroupCase:
    """The case with all of its pairs if it is small, and otherwise with as few as keep the hard rules exact."""
    largest = max(Counter(entity.group for entity in case.entities).values(), default=0)
    if case.pairs is None or (largest <= MOST_WITH_ALL_PAIRS and largest**component.widest_rule <= _FEW_TUPLES):
        return replace(case, pairs=None)
    if not component.relates:
        return case
    hard, soft = _needs_of(component)
    if not hard.are_harmless and not hard.follows_chains:
        if not hard.can_be_filled_in:
            _require_all_pairs(component, largest)
            return replace(case, pairs=None)
        if component.widest_rule > 2:
            closed = _with_cycles_closed(case, MAX_TUPLES)
            if closed is None:
                raise _too_large(component, largest)
            return closed
    if soft.rules.widest_rule > 2 and not soft.are_harmless:
        if closed := _with_cycles_closed(case, _FEW_TUPLES):
            return closed
        say(
            f"Among {largest:,} entities, {soft.rules.rules[0].name!r} is soft and counts only on the pairs that occur."
        )
    return case


def follows_chains(component: RuleBase) -> bool:
    """Whether the hard rules make just an order or an equivalence."""
    return _needs_of(component)[0].follows_chains


class _AbsentPairs:
    """What a pair that does not occur can do to some rules."""

    def __init__(self, rules: RuleBase) -> None:
        self.rules = rules

    @cached_property
    def are_harmless(self) -> bool:
        """Whether some way of answering a pair keeps every rule that speaks of it, whatever else holds."""
        if self.rules.widest_rule > _WIDEST_TRIED:
            return False
        on_the_pair = [
            rule.formula for rule in self._ground(max(2, self.rules.widest_rule)) if self._on_first_pair(rule)
        ]
        return any(not Theory([negate(substitute(conjoin(on_the_pair), way))]).allows({}) for way in self._ways)

    @cached_property
    def follows_chains(self) -> bool:
        """Whether the rules make just an order or an equivalence. The solvers follow its chains themselves."""
        if (
            len(self.rules.predicates) > 1
            or self.rules.widest_rule > 3
            or not (transitive := traits_of(self.rules).transitive)
        ):
            return False
        x, y, z = "xyz"
        (name,) = transitive
        plain = Rule("", Op("->", (Op("&", (Atom(name, (x, y)), Atom(name, (y, z)))), Atom(name, (x, z)))))
        within_pairs = [rule for rule in self.rules.rules if len(rule.variables) <= 2]
        granted = _AbsentPairs(replace(self.rules, rules=[*within_pairs, plain]))
        stated = conjoin(rule.formula for rule in self._ground(3))
        says_more = Theory([*(rule.formula for rule in granted._ground(3)), negate(stated)]).allows({})
        return not says_more and granted.can_be_filled_in

    @cached_property
    def can_be_filled_in(self) -> bool:
        """Whether a pair can always be answered, when its two entities have the same neighbours, all joined.

        A graph whose cycles are cut into triangles can be completed by such steps alone. If no way of answering
        fits, each is ruled out by one neighbour, so it is enough to try as many neighbours as there are ways.
        """
        if self.rules.widest_rule > 3 or not 0 < len(self._ways) <= _MOST_WAYS_TRIED:
            return False
        for size in range(2, 3 + len(self._ways) * (self.rules.widest_rule > 2)):
            rules = self._ground(size)
            of_both = [
                rule for rule in rules if {0, 1} <= {place for atom in rule.predicates for place in atom.arguments}
            ]
            others = [rule.formula for rule in set(rules).difference(of_both)]
            together = conjoin(rule.formula for rule in of_both)
            if Theory([*others, *(negate(substitute(together, way)) for way in self._ways)]).allows({}):
                return False
        return True

    @cached_property
    def _ways(self) -> list[Way]:
        """The ways of answering one pair that the rules allow. Empty where there are too many relations to try."""
        if len(self.rules.relations) > _MOST_RELATIONS_TRIED:
            return []
        atoms = [way(name) for name in self.rules.relations for way in (forward, backward)]
        on_a_pair = Theory([rule.formula for rule in self._ground(2)])
        ways = (dict(zip(atoms, values, strict=True)) for values in product((False, True), repeat=len(atoms)))
        return list(filter(on_a_pair.allows, ways))

    def _ground(self, size: int) -> list[Rule]:
        return ground(self.rules, GroupCase("", tuple(Entity(str(place)) for place in range(size)))).rules

    @staticmethod
    def _on_first_pair(rule: Rule) -> bool:
        return any(set(atom.arguments) == {0, 1} for atom in rule.predicates)


_known: WeakKeyDictionary[RuleBase, tuple[_AbsentPairs, _AbsentPairs]] = WeakKeyDictionary()


def _needs_of(component: RuleBase) -> tuple[_AbsentPairs, _AbsentPairs]:
    """What absent pairs can do to the hard rules, and to the soft ones."""
    if component not in _known:
        hard = [rule for rule in component.rules if rule.weight is None]
        soft = [rule for rule in component.rules if rule.weight is not None]
        _known[component] = _AbsentPairs(component.of_rules(hard)), _AbsentPairs(component.of_rules(soft))
    return _known[component]


def _with_cycles_closed(case: GroupCase, most_tuples: int) -> GroupCase | None:
    """The case with the pairs that cut each cycle into triangles, or None if those make too many tuples."""
    assert case.pairs is not None
    added: list[tuple[int, int]] = []
    tuples = 0
    for neighbours in _eliminated(len(case.entities), case.pairs):
        tuples += _ORDERS_OF_A_TRIPLE * len(neighbours) * (len(neighbours) - 1) // 2
        if tuples > most_tuples:
            return None
        added += combinations(neighbours, 2)
    return replace(case, pairs=tuple(dict.fromkeys([*case.pairs, *added])))


def _eliminated(size: int, pairs: tuple[tuple[int, int], ...]) -> Iterator[list[int]]:
    """The neighbours of each entity as it is taken out, fewest first. They are then joined to each other."""
    near: list[set[int]] = [set() for _ in range(size)]
    for first, second in pairs:
        near[first].add(second)
        near[second].add(first)
    waiting = sorted((len(own), place) for place, own in enumerate(near))
    while waiting:
        count, place = heapq.heappop(waiting)
        if count and count == len(near[place]):
            neighbours, near[place] = near[place], set()
            yield sorted(neighbours)
            for other in neighbours:
                near[other] = (near[other] | neighbours) - {other, place}
                heapq.heappush(waiting, (len(near[other]), other))


def _require_all_pairs(component: RuleBase, entities: int) -> None:
    if perm(entities, component.widest_rule) > MAX_TUPLES:
        raise _too_large(component, entities)


def _too_large(component: RuleBase, entities: int) -> InputError:
    rule = max((rule for rule in component.rules if rule.weight is None), key=lambda rule: len(rule.variables))
    return InputError(
        f"{rule.name!r} cannot be made sure of among {entities:,} entities: with the pairs that do not occur, it "
        f"would be tried on over {MAX_TUPLES:,} tuples. Divide the entities with a 'group' column, or make it soft."
    )
