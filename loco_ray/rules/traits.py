"""What the rules make of each relation: whether it is an order or an equivalence, however they are written."""

from collections.abc import Mapping
from functools import cached_property
from itertools import permutations
from weakref import WeakKeyDictionary

from loco_ray.logic.formula import Formula, Op, conjuncts, negate, variables
from loco_ray.logic.sat import Theory
from loco_ray.records import Atom, Entity, GroupCase
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import Rule, RuleBase

ANY_PAIR = GroupCase("", (Entity("x"), Entity("y")))


def forward(relation: str) -> Atom:
    return Atom(relation, (0, 1))


def backward(relation: str) -> Atom:
    return Atom(relation, (1, 0))


class Traits:
    def __init__(self, rule_base: RuleBase, with_soft: bool) -> None:
        on_a_pair = ground(rule_base, ANY_PAIR)
        self._theory = Theory([rule.formula for rule in on_a_pair.rules], rule_base.limits)
        if not with_soft or not self._theory.allows({}):
            self._theory = on_a_pair.theory
        self._relations = rule_base.relations if self._theory.allows({}) else []
        self._connected = {name: rule_base.connected(name) for name in self._relations}
        self._forced: dict[frozenset, dict[Atom, bool]] = {}
        self.transitive: dict[str, Rule] = {}
        """Each with the rule that says so."""
        for rule in rule_base.rules:
            if rule.relates and (with_soft or rule.weight is None):
                for part in conjuncts(rule.formula):
                    self.transitive |= dict.fromkeys(_made_transitive(part), rule)

    @cached_property
    def asymmetric(self) -> list[str]:
        return [name for name in self._relations if not self._allows(name, True, True)]

    @cached_property
    def symmetric(self) -> list[str]:
        return [name for name in self._relations if not self._allows(name, True, False)]

    @cached_property
    def total(self) -> list[str]:
        """The relations that hold one way or the other of every pair."""
        return [name for name in self._relations if not self._allows(name, False, False)]

    @property
    def orders(self) -> list[str]:
        """The relations that are orders. A total one may allow ties, as "at least as good" does."""
        return [name for name in self.transitive if name in self.asymmetric or name in self.total]

    @property
    def equivalences(self) -> list[str]:
        return [name for name in self.transitive if name in self.symmetric]

    @cached_property
    def leads(self) -> list[str]:
        """The relations that have winners: the first of each set of connected relations."""
        with_winners = [name for name in self._relations if name in self.asymmetric or name in self.total]
        return [name for name in with_winners if name == next(filter(self._connected[name].__contains__, with_winners))]

    def tie_of(self, relation: str) -> str | None:
        """The relation that says that neither entity wins under this one, if there is one."""
        neither = {forward(relation): False, backward(relation): False}
        is_tie = (
            name for name in self._relations if self.forced(neither).get(forward(name)) and name in self.symmetric
        )
        return next((name for name in is_tie if self.forced({forward(name): True}).items() >= neither.items()), None)

    def allows(self, known: Mapping[Atom, bool]) -> bool:
        """Whether one pair can have these values."""
        return self._theory.allows(known)

    def forced(self, known: Mapping[Atom, bool]) -> dict[Atom, bool]:
        """What follows on one pair from these values. If they break a rule, they alone."""
        key = frozenset(known.items())
        if key not in self._forced:
            self._forced[key] = self._theory.forced(known) if self._theory.allows(known) else dict(known)
        return self._forced[key]

    def _allows(self, relation: str, there: bool, back: bool) -> bool:
        return self._theory.allows({forward(relation): there, backward(relation): back})


_known: WeakKeyDictionary[RuleBase, dict[bool, Traits]] = WeakKeyDictionary()


def traits_of(rule_base: RuleBase, with_soft: bool = False) -> Traits:
    """What the hard rules guarantee, or `with_soft`, what all the rules intend."""
    by_strength = _known.setdefault(rule_base, {})
    if with_soft not in by_strength:
        by_strength[with_soft] = Traits(rule_base, with_soft)
    return by_strength[with_soft]


def _made_transitive(formula: Formula) -> list[str]:
    atoms = [atom for atom in variables(formula) if len(atom.arguments) == 2]
    names = list(dict.fromkeys(name for atom in atoms for name in atom.arguments))
    if len(names) != 3:
        return []
    found = []
    for relation in dict.fromkeys(atom.predicate for atom in atoms):
        for x, y, z in permutations(names):
            broken = (Atom(relation, (x, y)), Atom(relation, (y, z)), negate(Atom(relation, (x, z))))
            if not Theory([formula, Op("&", broken)]).allows({}):
                found.append(relation)
    return found
