"""A group's ground rules as clauses, which a solver is given only once its answers break them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from pysat.solvers import Solver

from loco_ray.logic.cnf import Clause, Encoder
from loco_ray.logic.deadline import Deadline
from loco_ray.logic.formula import Formula, holds, variables
from loco_ray.logic.orders import reaches
from loco_ray.logic.sat import SOLVER, solve_within
from loco_ray.rules.grounding import JoinedRules
from loco_ray.rules.joins import Instances, broken
from loco_ray.rules.rulebase import Rule, RuleBase, predicate_of
from loco_ray.rules.traits import traits_of

_MOST_TAKEN_AT_ONCE = 10_000
_MOST_TABULATED = 6
_CHAINS_AT_ONCE = 200
_LONGEST_TRIMMED = 200


class Clauses(NamedTuple):
    rule: Rule
    literals: np.ndarray
    """[clauses, length]: variable n is n + 1, and its negation -(n + 1). The graph's atoms come first."""


class ClauseSource:
    def __init__(self, rule_base: RuleBase, rules: JoinedRules, with_soft: bool) -> None:
        self._graph = rules.graph
        self._transitive = {} if rules.graph.is_complete else traits_of(rule_base).transitive
        self._instances = [each for each in rules.instances if with_soft or each.rule.weight is None]
        self._waiting = [np.ones(len(each.atoms), bool) for each in self._instances]
        self.costs: list[float] = []
        """Of each variable after the atoms. One that excuses a soft rule costs its weight, and any other nothing."""

    def obvious(self) -> list[Clauses]:
        """The clauses not worth waiting for: all where there are few, or else those on one pair or one entity."""
        are_few = sum(map(len, self._waiting)) <= _MOST_TAKEN_AT_ONCE
        found = []
        for instances, waiting in zip(self._instances, self._waiting, strict=True):
            arities = {self._graph.arities[predicate_of(atom)] for atom in instances.rule.predicates}
            if are_few or arities == {instances.places.shape[1]}:
                found += self._take(instances, waiting, waiting.copy())
        return found

    def broken_by(self, values: np.ndarray, deadline: Deadline, most_chains: int | None = None) -> list[Clauses]:
        """Clauses not yet handed out. There are none only where the values break none."""
        found = []
        for instances, waiting in zip(self._instances, self._waiting, strict=True):
            if waiting.any():
                found += self._take(instances, waiting, waiting & broken(instances, values))
        for relation, rule in () if found else self._transitive.items():
            by_length: dict[int, list[Clause]] = {}
            for count, clause in enumerate(self._broken_chains(relation, values), 1):
                by_length.setdefault(len(clause), []).append(clause)
                if count == most_chains or not deadline.left:
                    break
            found += [Clauses(rule, np.array(clauses)) for clauses in by_length.values()]
        return found

    def _take(self, instances: Instances, waiting: np.ndarray, chosen: np.ndarray) -> list[Clauses]:
        waiting &= ~chosen
        rule, count = instances.rule, int(chosen.sum())
        if not count:
            return []
        template, helpers = _template(rule.formula)
        own_costs = [0.0] * helpers + ([] if rule.weight is None else [rule.weight])
        first = self._graph.atom_count + len(self.costs)
        self.costs += own_costs * count
        own = first + np.arange(count * len(own_costs)).reshape(count, len(own_costs))
        numbers = np.hstack([instances.atoms[chosen], own]) + 1
        excuse = [] if rule.weight is None else [numbers.shape[1]]
        patterns = (np.array(clause + excuse, np.int64) for clause in template)
        return [Clauses(rule, np.sign(pattern) * numbers[:, np.abs(pattern) - 1]) for pattern in patterns]

    def _broken_chains(self, relation: str, values: np.ndarray) -> Iterator[Clause]:
        """A clause for each denied pair that a path of accepted pairs joins: a step is false, or the pair is true.

        The steps between need not be pairs that occur, so no join finds these.
        """
        from networkx import DiGraph, bidirectional_shortest_path

        graph, span = self._graph, self._graph.spans[relation]
        accepted = values[span] == 1
        sources, targets = graph.sources[accepted], graph.targets[accepted]
        denied = np.flatnonzero(~accepted)
        denied = denied[reaches(graph.size, sources, targets, graph.sources[denied], graph.targets[denied])]
        steps = DiGraph(zip(sources.tolist(), targets.tolist(), strict=True)) if len(denied) else None
        on_a_chain = np.zeros(len(accepted), bool)
        for edge in denied.tolist():
            if not on_a_chain[graph.reverses[edge]]:  # Or each pair of a cycle would find that cycle again.
                path = bidirectional_shortest_path(steps, int(graph.sources[edge]), int(graph.targets[edge]))
                edges = graph.edges(*np.array(list(pairwise(path))).T)
                on_a_chain[edges] = on_a_chain[edge] = True
                yield [*(-(span.start + edges + 1)).tolist(), span.start + edge + 1]


@lru_cache(4096)
def _template(formula: Formula) -> tuple[list[Clause], int]:
    """Clauses over the formula's atoms, numbered from 1 in order, and how many helper variables follow those."""
    atoms = variables(formula)
    if len(atoms) > _MOST_TABULATED:
        encoder = Encoder()
        for atom in atoms:
            encoder.literal(atom)
        return encoder.clauses(formula) + encoder.definitions, encoder.count - len(atoms)
    rows = list(product((False, True), repeat=len(atoms)))
    models = [row for row in rows if holds(formula, dict(zip(atoms, row, strict=True)))]
    clauses: dict[tuple[int, ...], None] = {}
    for row in rows:
        if row not in models:  # The fewest of its values that no model has make the tightest clause.
            places = list(range(len(atoms)))
            for place in range(len(atoms)):
                fewer = [other for other in places if other != place]
                if fewer and not any(all(model[other] == row[other] for other in fewer) for model in models):
                    places = fewer
            clauses[tuple(-(place + 1) if row[place] else place + 1 for place in places)] = None
    return list(map(list, clauses)), 0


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
