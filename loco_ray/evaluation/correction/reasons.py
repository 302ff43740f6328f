"""Names the rules that stand in the way of the answer that the model preferred."""

from collections import ChainMap
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from loco_ray.corpus.rulebase import Rule
from loco_ray.logic.formula import Formula, holds, variables
from loco_ray.logic.sat import Theory

NEGATION_OUTWEIGHS = "The model's answer to the negated sentence outweighs it."
_RULES_NAMED = 5


class Explainer:
    def __init__(self, rules: Sequence[tuple[Rule, Formula]]) -> None:
        self._hard = [(rule, formula) for rule, formula in rules if rule.weight is None]
        self._mentioning: dict[Any, list[tuple[Rule, Formula, list[Any]]]] = {}
        for rule, formula in rules:
            scope = variables(formula)
            for variable in scope:
                self._mentioning.setdefault(variable, []).append((rule, formula, scope))

    def why(self, variable: Any, values: dict[Any, bool], believed: set[Any]) -> str:
        """`values` is the best assignment, and `believed` the variables of it that the user sees."""
        undone = ChainMap({variable: not values[variable]}, values)
        broken = [(rule, scope) for rule, formula, scope in self._mentioning[variable] if not holds(formula, undone)]
        rules = [rule for rule, scope in broken if believed.issuperset(scope)]
        # Otherwise the clash runs through predicates that nobody asked about, and takes a chain of rules to show.
        if not rules and (clash := self._theory.conflict({name: undone[name] for name in values if name in believed})):
            return _listing("cannot hold together with", [self._hard[index][0] for index in clash.formulas], None)
        rules = rules or [rule for rule, _ in broken]
        return _listing("would break", rules, _RULES_NAMED) if rules else "Both answers are equally probable."

    @cached_property
    def _theory(self) -> Theory:
        return Theory([formula for _, formula in self._hard])


def _listing(verb: str, rules: list[Rule], most: int | None) -> str:
    names = list(dict.fromkeys(rule.name for rule in rules))
    more = f"; and {len(names) - most} more" if most and len(names) > most else ""
    return f"Given the other answers, the model's {verb}: {'; '.join(names[:most])}{more}"
