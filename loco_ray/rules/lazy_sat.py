"""Whether a group's hard rules allow some values, asked of a SAT solver that gets each clause once it breaks it."""

import numpy as np
from pysat.solvers import Solver

from loco_ray.logic.deadline import Deadline
from loco_ray.logic.sat import SOLVER, solve_within
from loco_ray.rules.grounding import JoinedRules
from loco_ray.rules.lazy_clauses import Clauses, ClauseSource
from loco_ray.rules.rulebase import Rule, RuleBase

_CHAINS_AT_ONCE = 200
_LONGEST_TRIMMED = 200


class LazySolver:
    """Values are given as literals: atom n is n + 1, and its negation -(n + 1)."""

    def __init__(self, rule_base: RuleBase, rules: JoinedRules) -> None:
        self._limits = rule_base.limits
        self._atoms = rules.graph.atom_count
        self._source = ClauseSource(rule_base, rules, with_soft=False)
        self._solver = Solver(name=SOLVER)
        hard = dict.fromkeys(each.rule for each in rules.instances if each.rule.weight is None)
        # Each rule holds only while its switch is assumed, so that a conflict can name it.
        self._switches = {rule: self._atoms + number for number, rule in enumerate(hard, 1)}
        self.prefer(np.zeros(self._atoms, bool))
        self._add(self._source.obvious())

    def prefer(self, values: np.ndarray) -> None:
        self._solver.set_phases(as_literals(np.arange(self._atoms), values))

    def solve(self, given: list[int]) -> np.ndarray | None:
        """A value for every atom that obeys the hard rules, or None if there is none."""
        deadline = Deadline("Solving the rules", self._limits)
        while self._allows([*self._switches.values(), *given], deadline):
            values = (np.array(self._solver.get_model()[: self._atoms]) > 0).astype(np.int8)
            if not (broken := self._source.broken_by(values, deadline, _CHAINS_AT_ONCE)):
                return values
            deadline.require_time(len(self._switches))
            self._add(broken)
        return None

    def conflict(self) -> tuple[list[Rule], list[int]]:
        """After `solve` found nothing: rules and given literals that cannot all hold, though any fewer can."""
        deadline = Deadline("Solving the rules", self._limits)
        untested = sorted(self._solver.get_core(), key=abs, reverse=True)
        needed: list[int] = []
        while 0 < len(untested) <= _LONGEST_TRIMMED:
            literal = untested.pop()
            if self._allows(needed + untested, deadline):
                needed.append(literal)
        needed += untested
        rules = {(rule.name, rule.line): rule for rule, switch in self._switches.items() if switch in needed}
        return list(rules.values()), [literal for literal in needed if abs(literal) <= self._atoms]

    def _allows(self, assumptions: list[int], deadline: Deadline) -> bool:
        return solve_within(self._solver, assumptions, deadline, len(self._switches))

    def _add(self, found: list[Clauses]) -> None:
        for rule, literals in found:
            past_switches = np.sign(literals) * (np.abs(literals) > self._atoms) * len(self._switches)
            guard = np.full((len(literals), 1), -self._switches[rule])
            self._solver.append_formula(np.hstack([literals + past_switches, guard]).tolist())


def as_literals(atoms: np.ndarray, values: np.ndarray) -> list[int]:
    return np.where(values, atoms + 1, -atoms - 1).tolist()
