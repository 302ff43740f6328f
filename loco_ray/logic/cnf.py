"""Formulas as clauses, for SAT solvers and integer programs."""

from functools import reduce
from typing import Any, NamedTuple

from loco_ray.logic.formula import Formula, Op, conjuncts

Clause = list[int]


class Constraints(NamedTuple):
    clauses: list[Clause]
    groups: list[list[int]]
    """Of each, at most one literal is true."""


class Encoder:
    """Tseitin's encoding. Every auxiliary variable is defined both ways, so models correspond one to one."""

    def __init__(self) -> None:
        self.ids: dict[Any, int] = {}
        self.definitions: list[Clause] = []
        self.count = 0

    def fresh(self) -> int:
        self.count += 1
        return self.count

    def clauses(self, formula: Formula) -> list[Clause]:
        """Clauses that, with `definitions`, say that the formula holds."""
        return self.flatten(self.constraints(formula))

    def constraints(self, formula: Formula) -> Constraints:
        """The same as `clauses`, for those who can use an at-most-one as it is."""
        found = Constraints([], [])
        for part in conjuncts(formula):
            if isinstance(part, Op) and part.kind in ("exactly_one", "at_most_one"):
                members = [self.literal(arg) for arg in part.args]
                found.groups.append(members)
                if part.kind == "exactly_one":
                    found.clauses.append(members)
            elif isinstance(part, Op) and part.kind == "<->":
                left, right = map(self.literal, part.args)
                found.clauses.extend([[-left, right], [left, -right]])
            else:
                found.clauses.append(self._clause(part))
        return found

    def flatten(self, constraints: Constraints) -> list[Clause]:
        """Clauses alone, with four for each member of a group."""
        clauses = list(constraints.clauses)
        for group in constraints.groups:
            seen = group[0]
            for member in group[1:]:
                clauses.append([-seen, -member])
                seen = self._any([seen, member])
        return clauses

    def literal(self, formula: Formula) -> int:
        if not isinstance(formula, Op):
            if formula not in self.ids:
                self.ids[formula] = self.fresh()
            return self.ids[formula]
        args = [self.literal(arg) for arg in formula.args]
        match formula.kind:
            case "~":
                return -args[0]
            case "&":
                return self._all(args)
            case "|":
                return self._any(args)
            case "->":
                return self._any([-args[0], args[1]])
            case "^":
                return reduce(self._differ, args)
            case "<->":
                return -self._differ(*args)
        seen, no_repeats = args[0], []
        for arg in args[1:]:
            no_repeats.append(-self._all([seen, arg]))
            seen = self._any([seen, arg])
        return self._all([*no_repeats, seen] if formula.kind == "exactly_one" else no_repeats)

    def _clause(self, formula: Formula) -> Clause:
        if isinstance(formula, Op) and formula.kind == "|" and formula.args:
            return [self.literal(arg) for arg in formula.args]
        if isinstance(formula, Op) and formula.kind == "->":
            conditions = [-self.literal(condition) for condition in conjuncts(formula.args[0])]
            return conditions + self._clause(formula.args[1])
        return [self.literal(formula)]

    def _all(self, args: list[int]) -> int:
        gate = self.fresh()
        self.definitions += [[-gate, arg] for arg in args]
        self.definitions.append([gate, *(-arg for arg in args)])
        return gate

    def _any(self, args: list[int]) -> int:
        return -self._all([-arg for arg in args])

    def _differ(self, left: int, right: int) -> int:
        return self._any([self._all([left, -right]), self._all([-left, right])])
