"""Names the rules that stand in the way of the answer that the model preferred."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from loco_ray.logic.bitwise import Verdict, verdict
from loco_ray.logic.deadline import Undecided
from loco_ray.logic.formula import Formula, variables
from loco_ray.logic.sat import Theory
from loco_ray.records import Atom, Limits
from loco_ray.rules.grounding import JoinedRules
from loco_ray.rules.joins import broken as broken_instances
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of

NEGATION_OUTWEIGHS = "The model's answer to the negated sentence outweighs it."
EQUALLY_PROBABLE = "Both answers are equally probable."
MAY_NOT_BE_BEST = "The search reached its time limit, so this may not be the best answer."
_RULES_NAMED = 5
_PATTERNS_KEPT = 32_768


class Explainer:
    def __init__(self, rules: Sequence[tuple[str, Formula]], limits: Limits) -> None:
        """Each rule's name and formula. A soft rule's formula ties it to a variable that says whether it holds."""
        self._rules = rules
        self._limits = limits
        self._scopes = [variables(formula) for _, formula in rules]
        self._mentioning: dict[Any, list[tuple[int, int]]] = {}
        for index, scope in enumerate(self._scopes):
            for place, variable in enumerate(scope):
                self._mentioning.setdefault(variable, []).append((index, place))
        self._fragile = lru_cache(_PATTERNS_KEPT)(self._find_fragile)

    def why(self, overruled: Sequence[Any], fixed: dict[Any, bool]) -> list[str]:
        """A reason for each variable.

        `fixed` holds the best answers to what was asked, and the variables of the soft rules that they keep.
        """

        by_pair: dict[frozenset, list[Any]] = {}
        for variable in filter(_pair_of, overruled):
            by_pair.setdefault(_pair_of(variable), []).append(variable)

        @cache
        def fragile(index: int) -> int:
            scope = self._scopes[index]
            if not all(map(fixed.__contains__, scope)):
                return 0
            return self._fragile(index, bytes(map(fixed.__getitem__, scope)))

        def reason(variable: Any) -> str:
            # Both ways of a pair turn together, so the rule that ties them is not what turned them.
            if len(together := by_pair.get(_pair_of(variable), ())) > 1:
                return self._chain(fixed | {each: not fixed[each] for each in together})
            mentions = self._mentioning[variable]
            if broken := [self._rules[index][0] for index, place in mentions if fragile(index) >> place & 1]:
                return would_break(broken)
            return self._chain(fixed | {variable: not fixed[variable]})

        return list(map(reason, overruled))

    def _find_fragile(self, index: int, values: bytes) -> int:
        """A mask of the places in a rule's scope at which a change of that value alone leaves the rule broken."""
        columns = {}  # World i is the one in which the value at place i has changed.
        for place, (variable, value) in enumerate(zip(self._scopes[index], values, strict=True)):
            changed = Verdict(1 << place, ~(1 << place))
            columns[variable] = changed.opposite if value else changed
        return verdict(self._rules[index][1], columns).false

    def _chain(self, undone: dict[Any, bool]) -> str:
        """The reason for a clash that takes a chain of rules, through predicates that nobody asked about."""
        # Where several chains would do, the order of the table's rows must not choose among them.
        in_order = sorted(undone, key=lambda variable: self._mentioning[variable][0])
        try:
            clash = self._theory.conflict({variable: undone[variable] for variable in in_order})
        except Undecided:
            return "The rules overrule the model's answer. The time limit passed before it was clear which ones."
        if clash:
            return _listing("cannot hold together with", [self._rules[index][0] for index in clash.formulas], None)
        return EQUALLY_PROBABLE

    @cached_property
    def _theory(self) -> Theory:
        return Theory([formula for _, formula in self._rules], self._limits)


def reasons_in_group(rule_base: RuleBase, rules: JoinedRules, values: np.ndarray, overruled: np.ndarray) -> list[str]:
    """For each overruled atom, the rules that would break if it were put back, with the others of its pair."""
    names: dict[int, list[str]] = {atom: [] for atom in overruled.tolist()}
    pair_of = np.full(len(values), -1)
    pair_of[overruled] = rules.graph.pairs_of(overruled)
    both = np.concatenate([values, 1 - values])
    for instances in rules.instances if names else ():
        for column in range(instances.atoms.shape[1]):
            touching = instances.only(pair_of[instances.atoms[:, column]] >= 0)
            touching = touching.only(~broken_instances(touching, values))
            pairs = pair_of[touching.atoms]
            put_back = touching._replace(atoms=touching.atoms + len(values) * (pairs == pairs[:, [column]]))
            for atom in set(touching.atoms[broken_instances(put_back, both), column].tolist()):
                names[atom].append(instances.rule.name)
    # What no join shows runs through a longer chain.
    chains = [rule.name for rule in traits_of(rule_base).transitive.values() or rule_base.rules]
    return [would_break(found or chains) for found in names.values()]


def _pair_of(variable: Any) -> frozenset:
    """The two entities of a relation's atom. Empty for any other variable."""
    return frozenset(variable.arguments if isinstance(variable, Atom) and len(variable.arguments) == 2 else ())


def too_doubtful(answer: bool, confidence: float) -> str:
    return f"The best answer, {str(answer).lower()}, has a probability of only {confidence:.3f}."


def would_break(rules: list[str]) -> str:
    return _listing("would break", rules, _RULES_NAMED)


def _listing(verb: str, rules: list[str], most: int | None) -> str:
    names = list(dict.fromkeys(rules))
    more = f"; and {len(names) - most} more" if most and len(names) > most else ""
    return f"Given the other answers, the model's {verb}: {'; '.join(names[:most])}{more}"
