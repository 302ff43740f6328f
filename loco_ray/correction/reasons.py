"""Names the rules that stand in the way of the answer that the model preferred."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from loco_ray.logic.formula import Formula, holds, variables
from loco_ray.logic.sat import Theory

NEGATION_OUTWEIGHS = "The model's answer to the negated sentence outweighs it."
_RULES_NAMED = 5


class Explainer:
    def __init__(self, rules: Sequence[tuple[str, Formula]]) -> None:
        """Each rule's name and formula. A soft rule's formula ties it to a variable that says whether it holds."""
        self._rules = rules
        self._mentioning: dict[Any, list[tuple[str, Formula, set[Any]]]] = {}
        for name, formula in rules:
            scope = set(variables(formula))
            for variable in scope:
                self._mentioning.setdefault(variable, []).append((name, formula, scope))

    def why(self, variable: Any, fixed: dict[Any, bool]) -> str:
        """`fixed` holds the best answers to what was asked, and the variables of the soft rules that they keep."""
        undo = {variable: not fixed[variable]}
        if broken := [
            name
            for name, formula, scope in self._mentioning[variable]
            if fixed.keys() >= scope and not holds(formula, {other: fixed[other] for other in scope} | undo)
        ]:
            return _listing("would break", broken, _RULES_NAMED)
        # Otherwise the clash runs through predicates that nobody asked about, and takes a chain of rules to show.
        if clash := self._theory.conflict(fixed | undo):
            return _listing("cannot hold together with", [self._rules[index][0] for index in clash.formulas], None)
        return "Both answers are equally probable."

    @cached_property
    def _theory(self) -> Theory:
        return Theory([formula for _, formula in self._rules])


def _listing(verb: str, rules: list[str], most: int | None) -> str:
    names = list(dict.fromkeys(rules))
    more = f"; and {len(names) - most} more" if most and len(names) > most else ""
    return f"Given the other answers, the model's {verb}: {'; '.join(names[:most])}{more}"
